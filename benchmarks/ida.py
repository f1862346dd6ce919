"""The IDA benchmark with the principal component and Gaussian kernels, beside the published table.

Test error in percent, as mean ± deviation over ten splits: the official ones where the data folder
has them, and otherwise random ones of the official sizes, standardised on the training rows.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.preprocessing import StandardScaler

from benchmarks import page
from benchmarks.data import Dataset, Split, command_line, datasets
from hyperkernels.design import DesignedKernelClassifier, Gaussian, PrincipalComponentKernel

N_SPLITS = 10
KERNELS = (PrincipalComponentKernel(), Gaussian())

# Training rows (the rest are for testing), then the mean and deviation for each kernel, from
# Sugiyama and Ogawa, "Designing Kernel Functions Using the Karhunen-Loève Expansion" (2004).
PUBLISHED = {
    "banana": (400, (10.8, 0.6), (11.4, 0.9)),
    "breast_cancer": (200, (27.1, 4.6), (27.1, 4.9)),
    "diabetis": (468, (23.2, 1.8), (23.3, 1.7)),
    "flare_solar": (666, (33.6, 1.6), (33.5, 1.6)),
    "heart": (170, (16.1, 3.3), (16.2, 3.4)),
    "ringnorm": (400, (2.9, 0.3), (6.7, 0.9)),
    "thyroid": (140, (6.4, 3.0), (6.1, 2.9)),
    "titanic": (150, (22.7, 1.4), (22.7, 1.0)),
    "twonorm": (400, (2.6, 0.2), (3.0, 0.2)),
    "waveform": (400, (10.1, 0.7), (10.0, 0.5)),
}


def official_splits(dataset: Dataset, path: Path) -> Iterator[Split]:
    x, y = dataset.x.to_numpy(float), dataset.y
    with np.load(path) as indices:
        for train, test in zip(indices["train"], indices["test"], strict=True):
            yield Split(x[train], x[test], y[train], y[test])


def random_splits(dataset: Dataset, n_train: int) -> Iterator[Split]:
    x, y = dataset.x.to_numpy(float), dataset.y
    for seed in range(N_SPLITS):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [n_train])
        scaled = StandardScaler().fit(x[train]).transform(x)
        yield Split(scaled[train], scaled[test], y[train], y[test])


def run(data: Path) -> None:
    rows, misses = [], []
    for dataset in datasets(data, "ida"):
        n_train, *published = PUBLISHED[dataset.name]
        path = data / "ida" / f"{dataset.name}.splits.npz"
        official = path.exists()
        splits = list(
            official_splits(dataset, path) if official else random_splits(dataset, n_train)
        )
        cells = [dataset.name, "official" if official else "random"]
        for kernel, (mean, deviation) in zip(KERNELS, published, strict=True):
            errors = []
            for split in splits:
                model = DesignedKernelClassifier(kernel).fit(split.x_train, split.y_train)
                errors.append(100 * (1 - model.score(split.x_test, split.y_test)))
            cells += [
                f"{np.mean(errors):.1f} ± {np.std(errors, ddof=1):.1f}",
                f"{mean} ± {deviation}",
            ]
            if np.mean(errors) > mean + deviation:
                misses.append(f"{dataset.name} ({type(kernel).__name__})")
        rows.append(cells)
    table = page.table(["data", "splits", "PC", "published", "Gaussian", "published"], rows)
    verdict = f"Worse than published by over one deviation: {', '.join(misses) or 'none'}."
    page.publish("ida", f"{table}\n\n{verdict}")


if __name__ == "__main__":
    run(command_line(__doc__).parse_args().data)
