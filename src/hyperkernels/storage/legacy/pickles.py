"""Pickles of version 1 name the module of each class, and many of those modules are gone.

`pickle.load` can only import them, so this finder supplies each as a list of today's classes. Their
attributes then pass through the migrations, like those of a model file.
"""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_CLASSES = {
    "estimators.classifier": "HyperkernelClassifier",
    "estimators.designed": "DesignedKernelClassifier DesignedKernelRegressor",
    "estimators.detector": "HyperkernelDetector",
    "estimators.regressor": "HyperkernelRegressor",
    "estimators.svm_classifiers": "HyperLagrangianSVC HyperNuSVC HyperSVC",
    "estimators.svm_detector": "HyperOneClassSVM",
    "estimators.svm_regressor": "HyperNuSVR",
    "estimators.tabular": "TableKernel",
    "families.ard": "ARD",
    "families.expansion": "Sections SeriesTerms WeightedTerms",
    "families.explicit": "Explicit",
    "families.power_series": "Harmonic PowerSeries Series",
    "families.translation_invariant": "TranslationInvariant",
    "machines": "",
    "machines.cells": "Cell Cells",
    "machines.duals": "CSVM LagrangianSVM NuSVM NuSVR OneClassSVM",
    "machines.link": "Link Linked",
    "machines.pairwise": "PairwiseExpansion",
    "machines.quadratic": "Optimum Program",
    "machines.reconstruction": "Counted",
    "machines.ridge": "Expansion Variance",
    "machines.stacking": "Stack",
    "machines.tree": "Tree",
    "quality.alignment": "Alignment CentredAlignment InverseAlignment",
    "quality.base": "Score",
    "quality.evidence": "Evidence",
    "quality.leave_one_out": "LeaveOneOut",
    "quality.risk": "RegularisedRisk Task",
    "recipes": "",
    "recipes.bank": "Blend",
    "recipes.classification": "Classification",
    "recipes.features": "Features",
    "recipes.left_out": "LeftOut",
    "recipes.novelty": "Novelty NoveltyScale Witnesses",
    "recipes.precedents": "Precedents",
    "recipes.regression": "Regression",
    "recipes.uncertainty": "Uncertainty",
    "recipes.warp": "Warp",
    "shapes": "",
    "shapes.dilations": "Bumps Ramps Rectangles",
    "shapes.kernels": "DesignedKernel PrincipalComponentKernel",
    "shapes.priors": "Correlation Sampler",
    "shapes.signals": "ExampleSignals",
    "tables.encoder": "Column Encoder",
    "tables.features": "Levels Scale",
    "tables.rows": "Layout Rows",
    "tables.spelling": "Notation",
}
_STORED_AS = {"Features": "KernelFeatures"}
_PACKAGE = "hyperkernels."


class _Finder:
    """The last that Python asks, so it answers only for modules that do not exist."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if not name.startswith(_PACKAGE) or name.removeprefix(_PACKAGE) not in _CLASSES:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        from hyperkernels.storage.migrations import current_name
        from hyperkernels.storage.registry import class_named

        for name in _CLASSES[module.__name__.removeprefix(_PACKAGE)].split():
            setattr(module, name, class_named(current_name(_STORED_AS.get(name, name), 1)))


def install() -> None:
    sys.meta_path.append(_Finder())  # type: ignore[arg-type]
