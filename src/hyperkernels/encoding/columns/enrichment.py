"""Further features for the default kernel of a regression or a classification.

That kernel learns a weight for each, so an idle one costs little. A detector has no target by which
to weigh them, and the kernels of the papers take the columns as they are.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from hyperkernels.data.weights import tally
from hyperkernels.encoding.columns.assembly import ColumnEncoder, direction_of
from hyperkernels.encoding.columns.components import ComponentEncoder
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.encoding.columns.numbers import CYCLES, MONTH, NumericEncoder
from hyperkernels.runtime.arrays import Vector
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.tables.typed import Typed

# A column gets normal scores if it has so many values, and they correlate less than this with its
# z-scores. Otherwise they would only repeat those, as for a uniform column, which has 0.98.
_FEWEST_VALUES, _MOST_CORRELATION = 11, 0.95


def enriched(encoder: Encoder, typed: Sequence[Typed], weights: Vector | None) -> Encoder:
    """With normal scores and the place in the month, where they apply."""
    values = encoder.values([typed[j] for j in encoder.used])

    def enrich(k: int) -> ColumnEncoder:
        feature, kind = encoder.features[k], encoder.columns[encoder.used[k]].kind
        if kind == "date" and direction_of(feature):
            return feature
        if kind == "date" and isinstance(feature, ComponentEncoder):  # an instant, and its clock
            instant, clock = feature.scales
            return ComponentEncoder((instant, _with_month(clock, values[k][:, 1])))
        if kind == "date" and isinstance(feature, NumericEncoder):
            return _with_month(feature, values[k])
        if isinstance(feature, NumericEncoder):
            return _with_normal_scores(feature, values[k], weights)
        return feature

    return replace(encoder, features=tuple(parallel_map(enrich, range(len(values)))))


def _with_normal_scores(
    encoder: NumericEncoder, values: Vector, weights: Vector | None
) -> NumericEncoder:
    """Φ⁻¹ of each value's mid-rank, standardised (van der Waerden's scores)."""
    if encoder.knots is None or len(encoder.knots) < _FEWEST_VALUES:
        return encoder
    distinct, totals = tally(values.astype(np.float64), weights)
    distinct, totals = distinct[~np.isnan(distinct)], totals[~np.isnan(distinct)]
    shares = totals / totals.sum()
    # However uneven the weights, no score lies further out than one of so many values can.
    least = 0.5 / max(len(distinct), totals.sum() / totals.min()) + 1e-7
    scores = _standardised(ndtri((np.cumsum(shares) - shares / 2).clip(least, 1 - least)), shares)
    if shares @ (scores * _standardised(encoder.views(distinct)[0][0], shares)) > _MOST_CORRELATION:
        return encoder
    places = np.linspace(0, len(distinct) - 1, len(encoder.knots))
    return replace(encoder, normal_scores=np.interp(places, np.arange(len(distinct)), scores))


def _with_month(encoder: NumericEncoder, times: Vector) -> NumericEncoder:
    days = np.unique(times[~np.isnan(times)] // CYCLES[0]).astype(np.int64).astype("M8[D]")
    if len(days) < 2 or np.ptp(times[~np.isnan(times)]) < 2 * MONTH:
        return encoder
    months = days.astype("M8[M]")
    is_monthly = len(np.unique(months)) == len(days)  # such as the last day of each month
    return encoder if is_monthly else replace(encoder, periods=(*encoder.periods, MONTH))


def _standardised(values: Vector, shares: Vector) -> Vector:
    centred = values - shares @ values
    return centred / (np.sqrt(shares @ centred**2) or 1.0)
