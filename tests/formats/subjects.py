"""What is kept of each format: a small case of every estimator, path and public part."""

import datetime
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import user_code
from questions import SIGNS, table_of

from hyperkernels import HyperkernelClassifier as Classifier
from hyperkernels import HyperkernelDetector as Detector
from hyperkernels import HyperkernelRegressor as Regressor
from hyperkernels import KernelLearner, design, families, kernels, quality, svm

_random = np.random.default_rng(0)
X = _random.normal(size=(1100, 2))
_DAYS = np.datetime64("2024-01-01") + _random.integers(900, size=1100)
NOISE = _random.normal(size=1100)
ROUGH = np.exp(np.sin(4 * X[:, 0]) + X[:, 1] / 2)
SMOOTH = X[:, 0] + 0.5 * X[:, 1] + 0.3 * NOISE
LABELS = np.array(list("abc"))[(X > 0).sum(1)]

_GRADES = ["low", "fair", "good", "top"]
_KINDS = np.where(ROUGH > 1, "u", "v")
_NUMBERS = {"size": X[:, 0], "speed": X[:, 1]}


def _with_missing(values, every):
    return [None if k % every == 2 else each for k, each in enumerate(values.tolist())]


_COLUMNS = {
    "numbers": _NUMBERS,
    "table": _NUMBERS | {"kind": _KINDS, "day": _DAYS.astype(str)},
    "constant": _NUMBERS | {"voltage": np.full(1100, 230.0), "kind": _KINDS},
    "text": {
        "note": [f"{_GRADES[k % 4]} Größe {k % 13} 号, {kind}" for k, kind in enumerate(_KINDS)],
        "gene": [
            "".join("ACGT"[k >> shift & 3] for shift in range(5 + k % 3)) for k in range(1100)
        ],
    },
    "raw": {
        "ref": [f"R-{k:04}" for k in range(1100)],
        "size": _with_missing(X[:, 0], 7),
        "mass": [f"{each:.1f} kg" for each in 50 + 10 * X[:, 1]],
        "price": [f"${each:,.2f}" for each in 2000 * ROUGH],
        "share": [f"{each:.0f}%" for each in 50 + 12 * NOISE],
        "kind": _with_missing(_KINDS, 9),
        "grade": np.array(_GRADES)[np.digitize(SMOOTH, [-0.7, 0, 0.7])],
        "zone": 10 * np.digitize(NOISE, [-0.5, 0.5]),
        "open": X[:, 1] > 0,
        "shipped": _with_missing(pd.DatetimeIndex(_DAYS).strftime("%d/%m/%Y"), 11),
        "stamp": (_DAYS + (np.abs(NOISE) * 30_000).astype("timedelta64[s]")).astype(str),
        "site": ["main"] * 1100,
        "blank": [None] * 1100,
    },
}
_STAMPS = _DAYS + (np.abs(NOISE) * 30_000).astype("timedelta64[s]")
_WORDS = np.array(["red", "green", "blue", "soft", "hard", "wide", "thin", "warm"])
_COLUMNS["aligned"] = {
    "gene": ["".join("ACGT"[k >> shift & 3] for shift in range(8)) for k in range(1100)],
    "size": X[:, 0],
}
_USED_WORDS = _random.integers(300, size=(2400, 2))
_COLUMNS["prose"] = {"note": [f"{first} {second}" for first, second in _USED_WORDS]}
_KNOWN = np.random.default_rng(1).integers(500, size=1100)
_COLUMNS["recurring"] = {
    "size": np.exp(2 * X[_KNOWN, 0]),
    "shop": [f"S{k % 35}" for k in _KNOWN],
    "aisle": [f"A{k // 35}" for k in _KNOWN],
}
_COLUMNS["ratings"] = {
    "user": [f"U{k}" for k in _USED_WORDS[:, 0] % 50],
    "item": [f"I{k}" for k in _USED_WORDS[:, 1] % 50],
}
_YEARS = 0.5 + np.abs(NOISE)
_COLUMNS["policies"] = _NUMBERS | {"years": _YEARS}
_COLUMNS["grid"] = {"plan": _WORDS[np.arange(1100) % 4], "area": _WORDS[np.arange(1100) % 3]}
_COLUMNS["subjects"] = {"size": X[:, 0], "who": [f"P{k % 400}" for k in range(1100)]}
# Cells whose reading is a matter of judgement, which a later release may judge otherwise.
_COLUMNS["doubtful"] = {
    "local": [f"{each}{('+09:00', '-07:00')[k % 2]}" for k, each in enumerate(_STAMPS)],
    "born": pd.DatetimeIndex(_DAYS - 20_000).strftime("%d/%m/%Y"),
    "humidity": np.where(np.arange(1100) % 9 == 2, -999, (60 + 10 * X[:, 0]).round(1)),
    "mass": [f"{each:.1f} kg" for each in 50 + 10 * X[:, 1]],
    "claim": [f" ${100 * each:,.2f} " if each > 1 else " $-   " for each in ROUGH],
    "count": [f" {10 * each:.0f} " if each > 0.7 else " -   " for each in ROUGH],
    "share": [f"{each:.0f}%" for each in 50 + 12 * NOISE],
    "took": [f"{k % 3} h {7 * k % 60} min" for k in range(1100)],
    "version": np.array(["1.1", "1.2", "1.9", "1.10"])[np.arange(1100) % 4],
    "city": np.array(["Leeds", "York", "Bath"])[np.arange(1100) % 3],
    "letter": [f"{'dear all ' * 5}{_WORDS[k % 8]} {_WORDS[k // 8 % 8]}" for k in range(1100)],
}
_DOUBTFUL_CELLS = {
    "local": "2024-03-10 06:00",
    "born": "15/03/68",
    "humidity": 9999,
    "mass": "45000 g",
    "share": "40",
    "took": "50:00",
    "city": "LEEDS",
    "letter": "dear all " * 300 + "red green",
}
_TYPES = {"raw": {"grade": _GRADES, "stamp": "datetime64[ns]", "blank": "float64"}}
_ARRAYS = {
    "array": X,
    "items": np.arange(1100)[:, None] % 20,
    "long": _random.normal(size=(1600, 2)),
    "strings": np.array(_COLUMNS["aligned"]["gene"], dtype=object)[:, None],
}


def rows_of(table, positions):
    """Some rows of a table, in the form that `questions.table_of` reads."""
    if table in _ARRAYS:
        return _ARRAYS[table][positions].tolist()
    columns = {
        name: np.array(cells, dtype=object)[positions].tolist()
        for name, cells in _COLUMNS[table].items()
    }
    return {"columns": columns, "types": _TYPES.get(table, {})}


def new_rows():
    """By table: two training rows, which have missing values, and four others."""
    tables = {name: rows_of(name, [2, 9, 1096, 1097, 1098, 1099]) for name in _COLUMNS | _ARRAYS}
    tables["raw"]["columns"]["kind"][-1] = "w"
    tables["raw"]["columns"]["size"][-2] = 9.0
    for name, cell in _DOUBTFUL_CELLS.items():
        tables["doubtful"]["columns"][name][-1] = cell
    return tables


def fitted(model, table, y, n_rows, **options):
    return model.fit(table_of(rows_of(table, np.arange(n_rows))), y[:n_rows], **options)


def _views():
    return [kernels.OnColumns(kernels.Gaussian(), [0]), 2 * kernels.Polynomial() + 1]


def default_models():
    """Each by name: the estimator, its table, its targets and its number of rows."""
    several = pd.DataFrame({"yield": ROUGH, "cost": SMOOTH})
    dates = np.array([datetime.date(2024, 1, 1), datetime.date(2025, 1, 1)])[1 * (SMOOTH > 0)]
    decimals = np.array([Decimal("1.5"), Decimal("2.5")])[1 * (SMOOTH > 0)]
    bands = np.argsort(np.argsort(X[:90, 0])) // 2
    checks = (np.floor(2 * X).sum(axis=1) % 3).astype(int)
    low, k, long = {"memory_limit": "1MB"}, np.arange(1100), _ARRAYS["long"]
    every_column = SMOOTH + ROUGH + NOISE + k % 2 + k % 3 + k % 4 + k % 8 / 2
    limits, gaps = (
        np.where(SMOOTH > 1, ">1", SMOOTH.round(3)),
        np.where(k % 3, ROUGH.round(3), None),
    )
    return {
        "regressor-series": (Regressor(**low), "long", np.sin(2 * long.prod(axis=1)), 1600),
        "regressor-aligned": (Regressor(text=["gene"]), "aligned", k % 4 + SMOOTH / 4, 60),
        "regressor-n-grams": (
            Regressor(text=["note"], memory_limit="52MB"),
            *("prose", NOISE[_USED_WORDS].sum(axis=1) + np.resize(NOISE[::-1], 2400), 2400),
        ),
        "regressor-offsets": (
            Regressor(group="who", **low),
            *("subjects", SMOOTH + 3 * NOISE[k % 400], 1010),
        ),
        "regressor-embedding": (
            Regressor(),
            *("ratings", NOISE[_USED_WORDS[:, 0] % 50] * SMOOTH[_USED_WORDS[:, 1] % 50], 1400),
        ),
        "regressor-recall": (Regressor(), "grid", NOISE[k % 12], 48),
        "regressor-noises": (Regressor(), "numbers", np.column_stack([X[:, 0] ** 2, NOISE]), 30),
        "classifier-recall": (Classifier(), "recurring", (NOISE[_KNOWN] > 0) ^ (k % 19 == 0), 400),
        "regressor-exposure-known": (
            Regressor(exposure="years", monotonic_cst={"size": 1}, periodic={"speed": 4}),
            *("policies", np.round(ROUGH * _YEARS), 40),
        ),
        "regressor-counts-known": (Regressor(), "numbers", np.round(np.exp(SMOOTH)), 40),
        "regressor-errors-known": (Regressor(noise_std="years"), "policies", SMOOTH, 30),
        "regressor-limits-known": (Regressor(), "numbers", np.column_stack([limits, gaps]), 50),
        "classifier-monotone-known": (Classifier(monotonic_cst=[1, 0]), "numbers", SMOOTH > 0, 30),
        "regressor-doubtful": (Regressor(text=["letter"]), "doubtful", every_column, 60),
        "detector-doubtful": (Detector(text=["letter"]), "doubtful", ROUGH, 40),
        "regressor": (Regressor(), "table", ROUGH, 30),
        "regressor-array": (Regressor(), "array", SMOOTH, 30),
        "regressor-root": (Regressor(), "numbers", (SMOOTH + 2.6) ** 2, 60),
        "regressor-logarithm": (Regressor(), "numbers", np.exp(1.5 * SMOOTH), 40),
        "regressor-several": (Regressor(), "table", several, 30),
        "regressor-constant": (Regressor(), "numbers", np.full(1100, 4.0), 12),
        "regressor-raw": (Regressor(categorical=["zone"]), "raw", SMOOTH, 60),
        "regressor-extremes-raw": (
            Regressor(),
            *("constant", np.select([k == 3, k == 8], [-999, 450], SMOOTH + NOISE), 110),
        ),
        "regressor-text": (
            Regressor(text=["note", "gene"]),
            "text",
            np.arange(1100) % 4 + np.arange(1100) % 3 + SMOOTH / 4,
            60,
        ),
        "regressor-groups": (Regressor(group="kind"), "table", ROUGH, 30),
        "classifier-groups": (Classifier(group="kind"), "raw", SMOOTH > 0, 30),
        "regressor-landmarks": (Regressor(**low), "numbers", SMOOTH, 1010),
        "regressor-cells": (Regressor(**low), "numbers", np.sin(3 * X.prod(axis=1)), 1010),
        "classifier": (Classifier(), "table", LABELS, 30),
        "classifier-two": (Classifier(), "array", SMOOTH > 0, 30),
        "classifier-raw": (Classifier(categorical=["zone"]), "raw", LABELS, 40),
        "classifier-balanced": (Classifier(class_weight="balanced"), "numbers", SMOOTH > 0.5, 24),
        "classifier-weights": (Classifier(class_weight={"a": 3, "c": 0}), "numbers", LABELS, 24),
        "classifier-dates": (Classifier(), "numbers", dates, 16),
        "classifier-decimals": (Classifier(), "numbers", decimals, 16),
        "classifier-one": (Classifier(), "numbers", np.full(1100, "only"), 12),
        "classifier-45": (Classifier(), "numbers", bands, 90),
        "classifier-landmarks": (Classifier(**low), "numbers", SMOOTH + NOISE > 0, 1010),
        "classifier-cells": (Classifier(**low), "numbers", checks, 1010),
        "large-classifier": (Classifier(**low), "numbers", ROUGH > 1, 1100),
        "detector": (Detector(), "table", ROUGH, 30),
        "detector-raw": (Detector(contamination=0.2), "raw", ROUGH, 40),
        "detector-constant": (Detector(), "constant", ROUGH, 30),
        "detector-cells": (Detector(**low), "numbers", ROUGH, 1010),
    }


def compact_models():
    """As `default_models`, for the full models that are compacted on their training rows."""
    names = "regressor-raw", "regressor-aligned", "classifier-groups", "regressor-exposure-known"
    return {f"compact-{name}": default_models()[name] for name in names}


def compacted(model, table, y, n_rows):
    rows = table_of(rows_of(table, np.arange(n_rows)))
    return fitted(model, table, y, n_rows).compact(rows, verbose=False)


def learners():
    learner = partial(KernelLearner, n_components=4)
    ard = partial(learner, hyperkernel=families.ARD(), max_terms=4)
    return {
        "learner": (learner(), "table", ROUGH, 30),
        "family": (learner(hyperkernel=families.Harmonic()), "table", ROUGH, 30),
        "learner-text": (ard(text=["note"]), "text", SMOOTH, 20),
        "learner-classes": (learner(), "raw", LABELS, 30),
        "learner-alignment": (learner(quality="centred_alignment"), "table", LABELS, 20),
        "learner-numbers": (ard(standardise=False, quality="leave_one_out"), "array", SMOOTH, 20),
        "learner-pivots": (
            ard(quality="inverse_alignment", expansion="pivots"),
            "table",
            ROUGH,
            20,
        ),
        "learner-c-svm": (ard(quality=quality.CSVM(C=10)), "table", LABELS, 20),
        "learner-nu-svm": (ard(quality=quality.NuSVM(nu=0.2)), "array", SMOOTH > 0, 20),
        "learner-lagrangian": (learner(quality=quality.LagrangianSVM()), "array", LABELS, 20),
        "learner-nu-svr": (ard(quality=quality.NuSVR(C=2)), "array", SMOOTH, 20),
        "learner-one-class": (ard(quality=quality.OneClassSVM(nu=0.2)), "array", SMOOTH, 20),
    }


def machines():
    series = {"expansion": "series", "max_terms": 4}
    invariant, power = families.TranslationInvariant, families.PowerSeries
    grams = [kernels.Gaussian(width)(X[:20]) for width in (0.5, 2)]
    each_family = {
        "ard": families.ARD(lambda_h=0.4, sigma=[0.5, 0.2]),
        "harmonic": families.Harmonic(base=kernels.Gaussian(2) * kernels.Polynomial(scale=0.01)),
        "coefficients": power([1, 0, 0.5], base=kernels.Gaussian() + kernels.Gaussian(3)),
        "explicit": families.Explicit(_views(), coefficients=[0.9, 0.1]),
        "designed-base": invariant(design.design_kernel(design.Ramps()).as_base(), scales=[1, 2]),
    }
    profiles = ["exponential", "linear_bspline", "cubic_bspline", "damped_oscillator"]
    in_series = {name: power(name) for name in ["sinh", "cosh", "arctanh", "log"]}
    in_series |= {name.replace("_", "-"): invariant(name) for name in profiles}
    models = {
        "svc": (svm.HyperSVC(), "numbers", LABELS, 30),
        "nu-svc": (
            svm.HyperNuSVC(hyperkernel=families.Explicit(_views()), **series),
            *("numbers", ROUGH > 1, 30),
        ),
        "lagrangian": (svm.HyperLagrangianSVC(**series), "numbers", LABELS, 30),
        "svr": (svm.HyperNuSVR(hyperkernel=invariant()), "numbers", ROUGH, 30),
        "one-class": (svm.HyperOneClassSVM(hyperkernel=power("exp")), "numbers", ROUGH, 30),
        "nu-svc-pivots": (svm.HyperNuSVC(max_terms=4), "array", SMOOTH > 0, 16),
        "lagrangian-pivots": (svm.HyperLagrangianSVC(max_terms=4), "array", SMOOTH > 0, 16),
        "svr-series": (svm.HyperNuSVR(**series), "array", ROUGH, 16),
        "one-class-series": (svm.HyperOneClassSVM(**series), "array", ROUGH, 16),
        "svc-strings": (
            svm.HyperSVC(hyperkernel=families.Explicit([kernels.NGrams(2)]), **series),
            *("strings", SMOOTH > 0, 16),
        ),
        "svc-precomputed": (
            svm.HyperSVC(hyperkernel=families.Explicit(grams), **series),
            *("items", LABELS, 16),
        ),
    }
    for expansion, chosen in {"pivots": each_family, "series": each_family | in_series}.items():
        for name, family in chosen.items():
            model = svm.HyperSVC(hyperkernel=family, expansion=expansion, max_terms=4)
            models[f"svc-{name}-{expansion}"] = model, "array", SMOOTH > 0, 16
    return models


def priors():
    recording = np.repeat(3 + NOISE[:12], 5 + np.arange(12))
    return {
        "rectangles": design.Rectangles(),
        "ramps": design.Ramps(),
        "bumps": design.Bumps(),
        "sampler": design.Sampler(user_code.step, n_draws=200),
        "correlation": design.Correlation(user_code.overlap),
        "signals": design.ExampleSignals(recording, tolerance=0.01),
    }


def designed_models():
    regressor, classifier = design.DesignedKernelRegressor, design.DesignedKernelClassifier
    shapes = priors() | {"gaussian": design.Gaussian(), "polynomial": kernels.Polynomial()}
    del shapes["ramps"]
    return {
        "designed-regressor": (regressor(design.Ramps()), "numbers", ROUGH, 30),
        "designed-classifier": (classifier(), "numbers", LABELS, 30),
        "designed-two": (classifier(width=3.0, ridge=0.1), "array", SMOOTH > 0, 16),
    } | {f"designed-{k}": (regressor(v, ridge=0.01), "array", ROUGH, 16) for k, v in shapes.items()}


def models_with_code():
    """These have no model file."""
    own = {
        "function": families.Explicit([user_code.laplacian, kernels.Gaussian()]),
        "profile": families.TranslationInvariant(user_code.cauchy, scales=[1, 2]),
        "kernel": families.Harmonic(base=user_code.Laplacian(0.5)),
        "hyperkernel": user_code.Geometric(0.5),
    }
    svc = partial(svm.HyperSVC, expansion="series", max_terms=4)
    learner = partial(KernelLearner, hyperkernel=families.ARD(), max_terms=4, n_components=4)
    models = {name: svc(hyperkernel=family) for name, family in own.items()} | {
        "hyperkernel-pivots": svc(hyperkernel=own["hyperkernel"], expansion="pivots"),
        "quality": learner(quality=user_code.DistanceFromIdeal),
        "quality-partial": learner(quality=partial(quality.InverseAlignment, ridge=1)),
        "designed": design.DesignedKernelClassifier(user_code.Laplacian(0.5)),
    }
    on_strings = svc(hyperkernel=families.Explicit([kernels.OnObjects(user_code.same_start)]))
    return {f"own-{name}": (model, "array", SMOOTH > 0, 16) for name, model in models.items()} | {
        "own-objects": (on_strings, "strings", SMOOTH > 0, 16)
    }


def parts():
    """Public objects that are not fitted, by name. They are asked about the table "array"."""
    estimators = [
        *(Regressor(memory_limit="1GB"), Classifier(class_weight="balanced")),
        *(Detector(contamination=0.1), KernelLearner(hyperkernel=families.ARD(), max_terms=4)),
        *(svm.HyperSVC(C=3.0), svm.HyperNuSVC(nu=0.2), svm.HyperLagrangianSVC()),
        *(svm.HyperNuSVR(hyperkernel=families.Harmonic()), svm.HyperOneClassSVM()),
        *(design.DesignedKernelRegressor(design.Bumps()), design.DesignedKernelClassifier()),
    ]
    gaussian, targets = kernels.Gaussian(1.5), SIGNS[:, None]
    others = [
        *(gaussian, kernels.Polynomial(3, scale=0.5), kernels.OnColumns(gaussian, [1])),
        *(gaussian + 1, gaussian * kernels.Polynomial(), design.PrincipalComponentKernel(2.0)),
        design.design_kernel(design.Bumps(), width=3.0),
        families.ARD(lambda_h=0.3, sigma=[1, 2]),
        families.Harmonic(lambda_h=0.4, base=gaussian),
        families.PowerSeries("cosh", base=gaussian),
        families.TranslationInvariant("exponential", scales=[1, 2], rates=[1, 3]),
        families.Explicit(_views()),
        *priors().values(),
        *(quality.Alignment(targets), quality.CentredAlignment(targets)),
        *(quality.Evidence(targets), quality.LeaveOneOut(targets)),
        quality.LogisticEvidence(SIGNS),
        quality.InverseAlignment(targets, ridge=0.5),
        quality.RegularisedRisk.of_classes(quality.CSVM(C=2), np.arange(6) % 3),
        *(quality.CSVM(C=2), quality.NuSVM(), quality.LagrangianSVM(C=3)),
        *(quality.NuSVR(nu=0.5), quality.OneClassSVM(nu=0.4), quality.Score(1.5, np.eye(2))),
    ]
    named = {f"unfitted-{type(each).__name__}": each for each in estimators}
    risk = quality.RegularisedRisk.of_targets(quality.CSVM(), SIGNS)
    named["part-solved"] = risk(np.eye(6), np.empty(0))
    return named | {f"part-{type(each).__name__}": each for each in others}


def sales(positions):
    """A table as a spreadsheet with decimal commas exports it."""
    table = pd.DataFrame(
        {
            "ref": [f"S-{k:04}" for k in range(1100)],
            "area": (1500 + 400 * X[:, 0]).round(3),
            "kind": _KINDS,
            "sold": pd.DatetimeIndex(_DAYS).strftime("%d.%m.%Y"),
            "price": (20 + 3 * SMOOTH).round(2),
            "band": LABELS,
        }
    )
    return table.iloc[positions].to_csv(sep=";", decimal=",", index=False, lineterminator="\n")
