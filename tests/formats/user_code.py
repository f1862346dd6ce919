"""A user's own code. The kept pickles refer to these names, so they must stay as they are."""

import numpy as np
from scipy.spatial.distance import cdist

from hyperkernels.families import Hyperkernel
from hyperkernels.kernels import Kernel
from hyperkernels.quality import Quality, Score


def laplacian(x, y):
    return np.exp(-cdist(x, y, "cityblock"))


def cauchy(distances):
    return 1 / (1 + distances**2)


def step(t, rng):
    return t < rng.uniform()


def overlap(x, y):
    return 1 - np.maximum(x, y)


def same_start(first, second):
    return first[0] == second[0]


class Laplacian(Kernel):
    def __init__(self, rate):
        self.rate = rate

    def gram(self, x, y):
        return laplacian(x.numbers, y.numbers) ** self.rate


class Geometric(Hyperkernel):
    def __init__(self, ratio):
        self.ratio = ratio

    def describe(self, x, y):
        return laplacian(x, y)[None]

    def __call__(self, a, b):
        return 1 / (1 - self.ratio * a[0] * b[0])

    def series(self, max_terms):
        orders = np.arange(max_terms)
        return self.ratio**orders, orders

    def terms(self, orders, x, y):
        return self.describe(x, y) ** orders[:, None, None]


class DistanceFromIdeal(Quality):
    convex = True

    def __init__(self, targets, weights):
        self.ideal = targets @ targets.T

    def __call__(self, gram, params):
        miss = gram - self.ideal
        return Score(np.sum(miss**2) / (2 * len(gram)), miss / len(gram))
