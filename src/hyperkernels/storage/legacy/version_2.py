"""From version 2 of the format to version 3."""

from hyperkernels.storage.legacy.migration import Fields, Migration


def _text(fields: Fields) -> Fields:
    """A text had one spelling, and never forgot its codes."""
    others = {name: value for name, value in fields.items() if name != "spelling"}
    return others | {"spellings": (fields["spelling"],), "n_blank": 0}


MIGRATION = Migration(
    added_fields={
        "HyperkernelRegressor": {"_constants": {}, "_hits": None, "_unfinished": None},
        "Novelty": {"few_rows": None},
        "Regression": {"extremes": ()},
        "TextSpelling": {"tail": 0, "serials": None},
        "Reference": {"least_distance": 1e-3, "bisections": 12},
    },
    functions={"Text": _text},
)
