"""How stored content changes from each version of the format to the next.

Model files and pickles both pass through here, one object at a time and its parts first. Values
are written out, as they must stay what they were when the constants that they came from change.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any, TypeAlias

import numpy as np

Fields: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Migration:
    """Old names to new ones. Fields are listed under the new name of their class."""

    renamed_classes: Mapping[str, str] = field(default_factory=dict)
    renamed_fields: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    added_fields: Mapping[str, Fields] = field(default_factory=dict)


_OF_TABLES = {"_expectations": None, "_named": False, "text": None}
_OF_DEFAULTS = _OF_TABLES | {"_warnings": ()}
_REFITTING = {"warm_start": False, "fixed_kernel": False}
_NEIGHBOURS = {"_precedents": "_neighbours"}

_FROM_VERSION_1 = Migration(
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

MIGRATIONS = (_FROM_VERSION_1,)
FORMAT_VERSION = len(MIGRATIONS) + 1


def migrate(name: str, fields: Fields, version: int) -> tuple[str, Fields]:
    """The stored name and the fields of an object of that version, as this release has them."""
    for migration in MIGRATIONS[version - 1 :]:
        name = migration.renamed_classes.get(name, name)
        renamed = migration.renamed_fields.get(name, {})
        fields = migration.added_fields.get(name, {}) | {
            renamed.get(key, key): value for key, value in fields.items()
        }
    return name, fields


def first_name(name: str) -> str:
    """What version 1 called the class that has this stored name."""
    for migration in reversed(MIGRATIONS):
        name = {new: old for old, new in migration.renamed_classes.items()}.get(name, name)
    return name
