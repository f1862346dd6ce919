"""What is kept of the current format: few small cases, which hold every stored class."""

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


def fitted(model, table, y, n_rows):
    return model.fit(table_of(rows_of(table, np.arange(n_rows))), y[:n_rows])


def _views():
    return [kernels.OnColumns(kernels.Gaussian(), [0]), 2 * kernels.Polynomial() + 1]


def default_models():
    """Each by name: the estimator, its table, its targets and its number of rows."""
    low, k = {"memory_limit": "1MB"}, np.arange(1100)
    limits, gaps = (
        np.where(SMOOTH > 1, ">1", SMOOTH.round(3)),
        np.where(k % 3, ROUGH.round(3), None),
    )
    return {
        "regressor-raw": (Regressor(categorical=["zone"]), "raw", SMOOTH, 60),
        "regressor-offsets": (
            Regressor(group="who", **low),
            *("subjects", SMOOTH + 3 * NOISE[k % 400], 1010),
        ),
        "regressor-embedding": (
            Regressor(),
            *("ratings", NOISE[_USED_WORDS[:, 0] % 50] * SMOOTH[_USED_WORDS[:, 1] % 50], 1400),
        ),
        "regressor-recall": (Regressor(), "grid", NOISE[k % 12], 48),
        "regressor-exposure": (
            Regressor(exposure="years", monotonic_cst={"size": 1}, periodic={"speed": 4}),
            *("policies", np.round(ROUGH * _YEARS), 40),
        ),
        "regressor-counts": (Regressor(), "numbers", np.round(np.exp(SMOOTH)), 40),
        "regressor-errors": (Regressor(noise_std="years"), "policies", SMOOTH, 30),
        "regressor-limits": (Regressor(), "numbers", np.column_stack([limits, gaps]), 50),
        "regressor-extremes": (
            Regressor(),
            *("constant", np.select([k == 3, k == 8], [-999, 450], SMOOTH + NOISE), 110),
        ),
        "classifier-raw": (Classifier(categorical=["zone"]), "raw", LABELS, 40),
        "classifier-recall": (Classifier(), "recurring", (NOISE[_KNOWN] > 0) ^ (k % 19 == 0), 400),
        "classifier-landmarks": (Classifier(**low), "numbers", SMOOTH + NOISE > 0, 1010),
        "detector-raw": (Detector(contamination=0.2), "raw", ROUGH, 40),
        "detector-doubtful": (Detector(text=["letter"]), "doubtful", ROUGH, 40),
    }


def compact_models():
    """As `default_models`, for the full models that are compacted on their training rows."""
    by_position = np.arange(1100) % 4 + SMOOTH / 4
    return {
        "compact-regressor": (Regressor(text=["gene"]), "aligned", by_position, 60),
        "compact-exposure": default_models()["regressor-exposure"],
        "compact-classifier": (Classifier(group="kind"), "raw", SMOOTH > 0, 30),
    }


def compacted(model, table, y, n_rows):
    rows = table_of(rows_of(table, np.arange(n_rows)))
    return fitted(model, table, y, n_rows).compact(rows, verbose=False)


def _svc(listed, expansion="series"):
    return svm.HyperSVC(hyperkernel=families.Explicit(listed), expansion=expansion, max_terms=4)


def paper_models():
    learner = KernelLearner(hyperkernel=families.ARD(), max_terms=4, n_components=4, text=["note"])
    one_class = svm.HyperOneClassSVM(hyperkernel=families.PowerSeries("exp"))
    designed = design.DesignedKernelRegressor(design.Rectangles(), ridge=0.01)
    grams = [kernels.Gaussian(width)(X[:20]) for width in (0.5, 2)]
    return {
        "learner": (learner, "text", SMOOTH, 20),
        "svc": (_svc(_views(), "pivots"), "array", SMOOTH > 0, 16),
        "svc-precomputed": (_svc(grams), "items", LABELS, 16),
        "one-class": (one_class, "numbers", ROUGH, 30),
        "designed-regressor": (designed, "array", ROUGH, 16),
    }


def models_with_code():
    """These have no model file."""
    on_strings = _svc([kernels.OnObjects(user_code.same_start), kernels.NGrams(2)])
    return {"own-objects": (on_strings, "strings", SMOOTH > 0, 16)}


# Only these models of earlier formats, by version and name, hold some of the stored classes.
MIGRATED = {
    1: ["regressor", "large-classifier", "detector"],
    2: ["regressor-n-grams"],
}


def parts():
    """Small objects that share one pickle, by name. They are asked about the table "array"."""
    recording, targets = np.repeat(3 + NOISE[:12], 5 + np.arange(12)), SIGNS[:, None]
    designed = design.DesignedKernelClassifier(width=3.0, ridge=0.1)
    risk = quality.RegularisedRisk.of_targets(quality.CSVM(), SIGNS)
    found = [
        *(svm.HyperNuSVC(nu=0.2), svm.HyperLagrangianSVC()),
        svm.HyperNuSVR(hyperkernel=families.Harmonic()),
        fitted(_svc([user_code.laplacian, kernels.Gaussian()]), "array", SMOOTH > 0, 16),
        fitted(designed, "array", SMOOTH > 0, 16),
        families.TranslationInvariant("exponential", scales=[1, 2], rates=[1, 3]),
        *(design.Rectangles(), design.Ramps(), design.Bumps()),
        *(design.Sampler(user_code.step, n_draws=200), design.Correlation(user_code.overlap)),
        design.ExampleSignals(recording, tolerance=0.01),
        *(quality.Alignment(targets), quality.CentredAlignment(targets)),
        *(quality.Evidence(targets), quality.LeaveOneOut(targets)),
        *(quality.LogisticEvidence(SIGNS), quality.InverseAlignment(targets, ridge=0.5)),
        quality.RegularisedRisk.of_classes(quality.CSVM(C=2), np.arange(6) % 3),
        *(quality.NuSVM(), quality.LagrangianSVM(C=3)),
        *(quality.NuSVR(nu=0.5), quality.OneClassSVM(nu=0.4)),
        risk(np.eye(6), np.empty(0)),
    ]
    return {type(each).__name__: each for each in found}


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
