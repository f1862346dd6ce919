"""From version 2 of the format to version 3."""

import zlib
from math import inf

import numpy as np

from hyperkernels.storage.legacy import estimators, nodes
from hyperkernels.storage.legacy.migration import Fields, Migration

_EXACT_LEVELS = {"matches_loosely": False}


def _with_class_pairs(fields: Fields) -> Fields:
    """In version 1, each class was paired with every class. The weights are stored elsewhere."""
    n_classes = len(fields["offsets"])
    everyone = np.tile(np.arange(n_classes), (n_classes, 1))
    others = {name: value for name, value in fields.items() if name not in ("rivals", "weights")}
    return others | {"pairs": fields["rivals"] or nodes.build("Rivals", table=everyone)}


def _with_digests(fields: Fields) -> Fields:
    return fields | {"strays": tuple(zlib.crc32(text.encode()) for text in fields["strays"])}


def _with_spellings(fields: Fields) -> Fields:
    """A text had one spelling, and never forgot its codes."""
    others = {name: value for name, value in fields.items() if name != "spelling"}
    return others | {"spellings": (fields["spelling"],), "n_blank": 0}


def _with_no_tiny_values(fields: Fields) -> Fields:
    return fields | dict.fromkeys(["tiny", "tiny_share"], np.zeros(len(fields["low"])))


_NEW_OPTIONS = {"monotonic_cst": None, "periodic": None, "effort": "default"}
_NOT_CROSS_FITTED = {"unknowns": None, "tempering": 0.0, "cross_fitted": False}

MIGRATION = Migration(
    renamed_classes={"Regression": "UntiltedRegression"},
    removed_fields={
        "HyperkernelClassifier": ["kernel_"],
        "HyperkernelDetector": ["kernel_"],
        "HyperkernelRegressor": ["kernel_"],
        "LogisticEvidence": ["_guesses"],
    },
    renamed_fields={"Reference": {"kept_bytes": "cache_bytes"}},
    added_fields={
        "HyperkernelClassifier": _NEW_OPTIONS,
        "HyperkernelRegressor": {"_constants": {}, "_hits": None, "_unfinished": None}
        | {"exposure": None, "noise_std": None}
        | _NEW_OPTIONS,
        "HeldOut": {"sides": None, "exposures": None},
        "Novelty": {"few_rows": None},
        "UntiltedRegression": {
            "extremes": (),
            "optimism": 0.0,
            "embedding_share": 0.0,
            "listed": None,
            "known_noise": 0.0,
            "counts": None,
        }
        | _NOT_CROSS_FITTED,
        "Classification": {"base_rates": None, "recall": None, "optimisms": (0.0, 0.0)}
        | _NOT_CROSS_FITTED,
        "Rows": {"excess": None, "auxiliary": None},
        "Scale": {"least": -inf, "most": inf, "normal_scores": np.empty(0), "direction": 0},
        "Uncertainty": {"least": 0.0},
        "Expansion": {"intercept": 0.0},
        "LocalExpert": {"intercept": 0.0},
        "TextRidge": {"intercept": 0.0},
        "Groups": _EXACT_LEVELS,
        "Layout": {"components": 0}
        | dict.fromkeys(["normal_scores", "monotone", "directions"], np.empty(0, np.intp)),
        "Levels": _EXACT_LEVELS,
        # Every time was read as an instant, and no cell by the other values of its column.
        "Notation": {
            "span": None,
            "conversions": {},
            "accounting": False,
            "codes": (),
            "fences": (-inf, inf),
            "zone": "UTC",
            "offsets": (),
            "first_year": 1969,
            "year_first": False,
            "width": 0,
        },
        "OneLevel": _EXACT_LEVELS,
        "OrderedLevels": _EXACT_LEVELS,
        "TextSpelling": {"tail": 0, "serials": None},
    },
    functions={
        "Blend": _with_class_pairs,
        "Expectations": _with_no_tiny_values,
        "HyperkernelClassifier": estimators.classifier,
        "HyperkernelDetector": estimators.detector,
        "HyperkernelRegressor": estimators.regressor,
        "KernelLearner": estimators.learner,
        "Notation": _with_digests,
        "NoveltyScale": nodes.novelty_scale,
        "Reference": nodes.reference,
        "UntiltedRegression": nodes.regression,
        "Scale": nodes.numeric_encoder,
        "Text": _with_spellings,
        "Uncertainty": nodes.uncertainty,
    },
)
