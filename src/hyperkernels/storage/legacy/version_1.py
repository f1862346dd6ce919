"""From version 1 of the format to version 2."""

from math import inf

import numpy as np

from hyperkernels.storage.legacy.migration import Migration

_OF_TABLES = {"_named": False, "text": None}
_OF_DEFAULTS = _OF_TABLES | {"_warnings": ()}
_REFITTING = {"warm_start": False, "fixed_kernel": False}
_NEIGHBOURS = {"_precedents": "_neighbours"}

MIGRATION = Migration(
    renamed_classes={
        "Cell": "LocalExpert",
        "Cells": "LocalExperts",
        "Counted": "CountedRows",
        "LeftOut": "HeldOut",
        "Precedents": "Neighbours",
        "Warp": "TargetTransform",
        "Witnesses": "Reference",
    },
    renamed_fields={
        "Classification": {"left_out": "leave_one_out"},
        "HyperkernelClassifier": _NEIGHBOURS,
        "HyperkernelDetector": _NEIGHBOURS,
        "HyperkernelRegressor": _NEIGHBOURS,
        "LocalExperts": {"cells": "experts"},
        "Novelty": {"witnesses": "reference"},
        "NoveltyScale": {"miss_weights": "residual_weights"},
        "Reference": {"cells": "experts"},
        "Regression": {
            "left_out": "leave_one_out",
            "misses": "residual_sizes",
            "warps": "transforms",
        },
        "Scale": {"marks_gaps": "marks_missing"},
    },
    added_fields={
        "Blend": {"share": 1.0, "rivals": None},
        "Classification": {"known": None, "noise": 0.0, "logistic": None},
        "Encoder": {"constants": ()},
        "HyperkernelClassifier": _OF_DEFAULTS | _REFITTING | {"group": None},
        "HyperkernelDetector": _OF_DEFAULTS,
        "HyperkernelRegressor": _OF_DEFAULTS
        | _REFITTING
        | {"group": None}
        | {"keep_outliers": False, "_outliers": (), "target_transform": "auto", "bounds": "auto"},
        "KernelFeatures": {"ridge": 1e-10},
        "KernelLearner": _OF_TABLES | {"keep_outliers": False},
        "Layout": {"texts": np.empty(0, np.intp), "group": None},
        "LearnedKernel": {"more": ()},
        "Link": {"bends": (0.02, 0.1)},
        "Neighbours": {"weights": None},
        "Notation": {"zoned": None, "strays": (), "symbol": None, "origin": 0},
        "NoveltyScale": {
            "crowd_cap": 1.5,
            "crowd_discount": 0.1,
            "least_measure": 1e-9,
            "softness": 0.0,
        },
        "OnIndicators": {"texts": ()},
        "Reference": {
            "noise": 0.03,
            "noise_floor": 1e-6,
            "tolerance": 1e-3,
            "kept_bytes": 2**28,
            "near_share": None,
        },
        "Regression": {"curves": (), "known": None},
        "Rows": {"texts": ()},
        "Scale": {"gain": 1.0, "limit": 10.0, "clips": True, "ranks": None},
        "TableKernel": {"named": False},
        "TargetTransform": {"low": -inf, "high": inf},
        "Uncertainty": {
            "root_deviation": 0.42,
            "least_root": 0.4,
            "shapes": (),
            "local_powers": 1.0,
            "local_noise": None,
        },
    },
)
