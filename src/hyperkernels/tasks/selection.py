"""The one rule of selection: a machine stays in a stack if its held-out gain is worth its cost."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hyperkernels.runtime.arrays import Vector
from hyperkernels.tasks.stacking import HeldOutScores, Stacker

# One unit of cost must lower the loss by this many nats, plus this many percent.
_LEAST_NATS, _LEAST_PERCENT = 0.5, 0.1
# The costs of one pass over the rows, and of a further fit to all of a long table.
PASS_COST, LONG_FIT_COST = 1.0, 4.0
_TRIED_REMOVALS = 2


@dataclass(frozen=True)
class Option:
    """Some machines, by their places, which are kept or dropped together, and their `cost`.

    Only the options that are `counted` count towards the most that may be kept.
    """

    machines: tuple[int, ...]
    cost: float = PASS_COST
    counted: bool = True


def price_of(stacker: Stacker, loss: float) -> float:
    """By how many nats one unit of cost must lower this `loss`."""
    return _LEAST_NATS + _LEAST_PERCENT * stacker.nats_per_percent(loss)


def select(
    stacker: Stacker,
    machines: Sequence[HeldOutScores],
    options: Sequence[Option],
    most: float = np.inf,
) -> Vector:
    """The shares of the stack after backward elimination. A machine in no option costs nothing.

    The lightest options are dropped while that raises the loss by less than their price, or while
    more than the `most` are left.
    """

    def weighed(places: Sequence[int]) -> tuple[Vector, float]:
        shares = np.zeros(len(machines))
        shares[places], loss = stacker.weigh([machines[k] for k in places])
        return shares, loss

    def weight(option: Option) -> float:
        return shares[list(option.machines)].sum() / option.cost

    places = list(range(len(machines)))
    shares, loss = weighed(places)
    price = price_of(stacker, loss)
    while True:
        left = sorted(filter(weight, options), key=weight)
        idle = {k for each in options if each not in left for k in each.machines}
        if idle.intersection(places):  # so that their entropy does not pass for a gain
            places = [k for k in places if k not in idle]
            shares, loss = weighed(places)
            continue
        counted = [each for each in left if each.counted]
        too_many = len(counted) > most
        removals = []
        for option in (counted if too_many else left)[:_TRIED_REMOVALS]:
            if rest := [k for k in places if k not in option.machines]:
                found, raised = weighed(rest)
                removals.append((raised - option.cost * price, rest, found, raised))
        best = min(removals, key=lambda removal: removal[0], default=None)
        if best is None or (best[0] >= loss and not too_many):
            return shares
        _, places, shares, loss = best
