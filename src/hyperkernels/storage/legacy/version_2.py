"""From version 2 of the format to version 3."""

from hyperkernels.storage.legacy.migration import Migration

MIGRATION = Migration(
    added_fields={
        "HyperkernelRegressor": {"_constants": {}, "_hits": None, "_unfinished": None},
        "Novelty": {"few_rows": None},
        "Regression": {"extremes": ()},
        "Reference": {"least_distance": 1e-3, "bisections": 12},
    },
    functions={},
)
