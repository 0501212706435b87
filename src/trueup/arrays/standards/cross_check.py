"""CANN's three-way check: is the candidate much further from the reference than a trusted third is?"""

import math
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trueup.arrays.array import Array, DerivedArray
from trueup.arrays.dtypes import DTYPES, DType
from trueup.arrays.scans.elementwise import Totals
from trueup.arrays.scans.measures import BySize
from trueup.arrays.scans.plain import sweep
from trueup.arrays.scans.sweep import Sweep
from trueup.arrays.standards.base import (
    CLASH,
    NO_FINITE_PAIR,
    Limit,
    Sides,
    Standard,
    Verdict,
    clash_message,
    same_values,
    share_of,
    stated,
)

_STATISTICS = ("mare", "mere", "rmse")
_LEVELS = {"L0": (10.0, 2.0, 2.0), "L1": (5.0, 1.5, 1.5), "L2": (2.0, 1.2, 1.2)}

# small_value, small_value_atol
_SMALL = {"float16": (2.0**-11, 2.0**-16), "bfloat16": (2.0**-8, 2.0**-16), "float32": (2.0**-14, 2.0**-30)}
_SMALL_COUNT_RATIO = 2


class _Errors(NamedTuple):
    """One side's distance from the reference."""

    large: tuple[float, float, float] | None  # as `_STATISTICS`
    small_count: int
    small_worst: float
    sweep: Sweep[Totals]


class CrossCheck(Standard, frozen=True):
    name: ClassVar[str] = "cross_check"

    level: Literal["L0", "L1", "L2", "l0", "l1", "l2"] = "L1"
    mare_ratio: Limit | None = None
    mere_ratio: Limit | None = None
    rmse_ratio: Limit | None = None
    small_value: Limit | None = None
    small_value_atol: Limit | None = None

    def for_dtype(self, dtype: DType) -> Standard:
        if dtype.name not in _SMALL:
            raise self.unsuited(dtype, "float16, bfloat16 and float32")
        return self

    def objection(self, reference: DType, candidate: DType, third: Array | None) -> Verdict | None:
        message = "cross_check needs a trusted third implementation's output (--third)"
        return None if third else Verdict(reason="third_party_unavailable", message=message)

    def judge(self, sides: Sides) -> Verdict:
        assert sides.third is not None
        dtype = sides.candidate.dtype
        chosen = (self.mare_ratio, self.mere_ratio, self.rmse_ratio)
        limits = tuple(map(stated, chosen, _LEVELS[self.level.upper()]))
        small, small_atol = map(stated, (self.small_value, self.small_value_atol), _SMALL[dtype.name])

        def measure(reference: Array, candidate: Array, third: Array) -> tuple[_Errors, _Errors]:
            trusted = _errors(reference, third, BySize(small, small_atol, math.inf, math.inf))
            rtol = limits[0] * max(trusted.large[0] if trusted.large else 0.0, small)
            atol = limits[0] * max(trusted.small_worst, small)
            return _errors(reference, candidate, BySize(small, small_atol, rtol, atol)), trusted

        arrays = (sides.reference, sides.candidate, sides.third)
        own, trusted = measure(*arrays)
        if own.sweep.totals.non_finite or trusted.sweep.totals.non_finite:
            settle = (partial(_settle_special, side=side, dtype=dtype) for side in range(3))
            own, trusted = measure(*(DerivedArray(formula, DTYPES["float64"], *arrays) for formula in settle))
        return _verdict(own, trusted, limits, small, sides.candidate.size)


def _errors(reference: Array, side: Array, measure: BySize) -> _Errors:
    found = sweep(reference, side, measure)
    totals = found.totals
    count = totals.third_sum
    large = (
        (totals.largest_term, totals.first_sum / count, math.sqrt(totals.second_sum / count))
        if count
        else None
    )
    return _Errors(large, int(totals.fourth_sum), totals.largest_second_term, found)


def _settle_special(
    r: NDArray[Any], c: NDArray[Any], t: NDArray[Any], side: int, dtype: DType
) -> NDArray[Any]:
    """One side, with each position that is not finite on all three made into a match, a clash or a score."""
    r, c, t = (values.astype(np.float64) for values in (r, c, t))
    special = ~(np.isfinite(r) & np.isfinite(c) & np.isfinite(t))
    sr, sc, st = r[special], c[special], t[special]
    agrees = same_values(sc, dtype.rounded(sr)) | (same_values(sc, st) & ~np.isfinite(sr))
    scored = (
        ~agrees & np.isfinite(sr) & np.isfinite(sc)
    )  # only the third is not finite: its error counts as 0
    settled = (r, c, t)[side]
    settled[special] = np.where(
        scored, sc if side == 1 else sr, np.where(agrees | (side != 1), np.nan, np.inf)
    )
    return settled


def _verdict(own: _Errors, trusted: _Errors, limits: tuple[float, ...], small: float, size: int) -> Verdict:
    ratios = (
        list(map(partial(_ratio, floor=small), own.large, trusted.large))
        if own.large and trusted.large
        else []
    )
    count_ratio = own.small_count / max(trusted.small_count, 1)
    small_limit = limits[0] * max(small, trusted.small_worst)
    verdict = Verdict(
        allowed="errors at most {:g} (worst), {:g} (mean) and {:g} (RMS) times the third's".format(*limits),
        margin=max(
            count_ratio / _SMALL_COUNT_RATIO,
            *map(share_of, [own.small_worst, *ratios], [small_limit, *limits]),
        ),
        sweep=own.sweep,
    )
    for at, name in enumerate(_STATISTICS):
        verdict.metrics[f"{name}_ratio"] = ratios[at] if ratios else None
        verdict.metrics[f"third_{name}"] = trusted.large[at] if trusted.large else None
    verdict.metrics |= {
        "small_err_cnt_target": own.small_count,
        "small_err_cnt_third": trusted.small_count,
        "small_err_ratio": count_ratio,
    }
    exceeded = [
        f"{name} is {ratio:.3g} times the third's, limit {limit:g}"
        for name, ratio, limit in zip(_STATISTICS, ratios, limits, strict=False)
        if ratio > limit
    ]
    if clashes := own.sweep.totals.clashes:
        verdict.reason, verdict.message, verdict.margin = CLASH, clash_message(clashes, size), None
    elif count_ratio > _SMALL_COUNT_RATIO or own.small_worst > small_limit:
        verdict.reason = "small_value_exceeded"
        verdict.message = (
            f"near zero, {own.small_count:,} elements are off (the third: {trusted.small_count:,}), "
            f"the worst by {own.small_worst:.3g}"
        )
    elif exceeded:
        verdict.reason, verdict.message = "ratio_exceeded", "; ".join(exceeded)
    elif own.sweep.totals.non_finite == size:
        verdict.notes = (NO_FINITE_PAIR,)
    elif trusted.large and trusted.large[1] > 0.1:
        verdict.notes = (f"the third is itself {trusted.large[1]:.0%} off on average, and is trusted",)
    return verdict


def _ratio(own: float, trusted: float, floor: float) -> float:
    return 1.0 if own == trusted and own in (0, math.inf) else share_of(own, max(trusted, floor))
