"""Today's nodes of the default estimators, from their fields in version 2.

Version 2 also holds models of version 1 that were saved again. Those lack some parts, and get nodes
of the package `hyperkernels.legacy` where they compute something else.
"""

import dataclasses
from typing import Any

import numpy as np

from hyperkernels.storage.legacy.migration import Fields


def build(name: str, /, **fields: Any) -> Any:
    """An object of the class that has this stored name."""
    from hyperkernels.storage.registry import class_named

    return class_named(name)(**fields)


def rebuilt_as(name: str, node: Any, **changes: Any) -> Any:
    """An object of a subclass of `node`'s class, with the same fields but for the `changes`."""
    own = {each.name: getattr(node, each.name) for each in dataclasses.fields(node)}
    return build(name, **own | changes)


def numeric_encoder(old: Fields) -> Fields:
    """Version 1 spaced the ranks of the knots evenly, between 0 and 3."""
    new = dict(old)
    least = new.pop("least_rank")
    if old["knots"] is None:
        return new | {"ranks": np.empty(0)}
    even = np.linspace(least, 3.0 - least, len(old["knots"]))
    return new | {"ranks": even if old["ranks"] is None else old["ranks"]}


def uncertainty(old: Fields) -> Fields:
    """Version 1 had only the sizes of the scores, and one power for all targets."""
    new = dict(old)
    scores, copies = new.pop("scores"), new.pop("copies")
    symmetric = (build("SymmetricScores", sizes=each.copy(), copies=copies) for each in scores.T)
    return new | {
        "n_residuals": float(copies.sum()),
        "local_powers": old["local_powers"] * np.ones(scores.shape[1]),
        "shapes": old["shapes"] or tuple(symmetric),
    }


def regression(old: Fields) -> Fields:
    """Version 1 did not calibrate the means."""
    identity = build("MeanCurve", guesses=np.zeros(1), means=np.zeros(1), slope=1.0)
    return old | {"curves": old["curves"] or (identity,) * len(old["transforms"])}


def reference(old: Fields) -> Fields:
    """Version 1 had no `near_share`, and took a kernel density."""
    new = dict(old)
    if (share := new.pop("near_share")) is None:
        return new | {"density": build("KernelDensity")}
    density = build("NeighbourDensity", share=share, least_distance=1e-3, bisections=12)
    return new | {"density": density}


def novelty_scale(old: Fields) -> Fields:
    """Version 1 took the plain maximum, which is the limit of the soft one."""
    return old | {"softness": old["softness"] or 1e-12}
