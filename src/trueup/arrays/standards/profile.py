"""The three figures by which `auto` judges an error: its RMS, its worst value and its overall factor."""

import math
from typing import NamedTuple

from trueup.arrays.array import Array
from trueup.arrays.dtypes import DType
from trueup.arrays.scans.scaled import ScaledTotals, scaled_sweep
from trueup.arrays.scans.sweep import Sweep

_ENOUGH_COUNTED = 64
_ENOUGH_WEIGHT = 100


class Figures(NamedTuple):
    """In units: errors over their element's scale, over the unit of the dtype."""

    rms: float
    worst: float
    bias: float


class Profile(NamedTuple):
    figures: Figures
    weight: float  # behind the bias: about the number of entries of typical size; 0 if too few
    sweep: Sweep[ScaledTotals]


def profile(
    basis: Array,
    side: Array,
    dtype: DType,
    unit: float,
    worst_limit: float,
    notable: float = math.inf,
    wide: bool = False,
) -> Profile:
    """How far `side` is from `basis`. Elements further than `worst_limit` units count as bad."""
    least_scale = _least_scale(dtype, unit)
    found = scaled_sweep(basis, side, worst_limit * unit, notable * unit, least_scale, dtype.overflow, wide)
    totals = found.totals
    squares = totals.error_squares / max(side.size - totals.non_finite, 1)
    if totals.counted >= _ENOUGH_COUNTED:  # so that masks and zeros cannot dilute a fault
        squares = max(squares, totals.counted_error_squares / totals.counted)
    bias = bias_weight = 0.0
    for lean, weight in (
        (totals.counted_error_by_weight, totals.counted_weight_squares),
        (totals.bare_error_by_weight, totals.bare_weight_squares),
    ):
        if weight >= _ENOUGH_WEIGHT and abs(lean / weight) >= abs(bias):
            bias, bias_weight = lean / weight, weight
    return Profile(
        Figures(math.sqrt(squares) / unit, totals.largest_error / unit, bias / unit), bias_weight, found
    )


def _least_scale(dtype: DType, unit: float) -> float:
    """Hardware may flush subnormal numbers to zero, except in types whose range is short."""
    return dtype.smallest_normal / unit if dtype.smallest_normal < 2.0**-100 else dtype.smallest_normal
