"""The default standard. It needs no tolerance: see docs/auto.md for the rule and its reasons."""

import math
from functools import lru_cache
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from trueup.arrays.array import Array, DerivedArray
from trueup.arrays.dtypes import DTYPES, DType
from trueup.arrays.standards import conditioning, exact, second_look
from trueup.arrays.standards.base import (
    ALL_ZERO,
    CLASH,
    NO_FINITE_PAIR,
    Sides,
    Standard,
    Verdict,
    clash_message,
    dtype_mismatch,
    how_many,
    same_values,
    share_of,
)
from trueup.arrays.standards.profile import Figures, Profile, profile
from trueup.arrays.standards.units import declared_unit, unit_of

TWO_ARRAYS = Figures(rms=1.5, worst=12.0, bias=0.75)
WITH_PRECISE = Figures(rms=0.75, worst=6.0, bias=0.75)
DECLARED = Figures(rms=1.5, worst=12.0, bias=1.5)  # hardware that truncates its inputs leans one way
ROUNDED_ONCE = Figures(rms=3.0, worst=12.0, bias=0.75)  # an 8-bit float against a wider reference

_ALLOWANCE = 3  # times the reference's own error
_NEAR = 1e-4  # this close to a limit, float32's rounding could turn the verdict


class Auto(Standard):
    name: ClassVar[str] = "auto"

    precision: str | Annotated[float, Meta(gt=0, le=0.125)] | None = None
    check_dtype: bool = True
    equal_nan: bool = True

    def __post_init__(self) -> None:
        declared_unit(self.precision)

    def objection(self, reference: DType, candidate: DType, third: Array | None) -> Verdict | None:
        if reference is candidate or not self.check_dtype:
            return None
        if reference.kind == candidate.kind and reference.bits > candidate.bits:
            return None
        return dtype_mismatch(reference, candidate, "; set check_dtype=false to compare the values")

    def judge(self, sides: Sides) -> Verdict:
        verdict = self._judge(sides)
        if not (verdict.reason or self.equal_nan):
            verdict = exact.without_nan(sides) or verdict
        if verdict.reason and sides.nudged and sides.precise:
            conditioning.reconsider(verdict, sides, self._judge)
        verdict.zeros_pass = False
        return verdict

    def _judge(self, sides: Sides) -> Verdict:
        floats = [side.dtype for side in (sides.candidate, sides.reference) if not side.dtype.is_whole]
        if not floats:
            return exact.integers(sides)
        dtype = max(floats, key=lambda dtype: dtype.eps).component
        if dtype.bits < 8 or dtype.name in ("float8_e8m0", "hifloat8"):
            return exact.coarse_floats(sides, dtype)
        unit, limits = unit_of(dtype), TWO_ARRAYS
        if dtype.bits == 8 and sides.reference.dtype is not sides.candidate.dtype:
            limits = ROUNDED_ONCE
        if (declared := declared_unit(self.precision)) >= unit:
            unit, limits = declared, DECLARED
        if sides.precise is None or not 8 < dtype.bits < 64:
            return _against_reference(sides, dtype, unit, limits)
        own, basis = _reference_error(sides, dtype, unit)
        if doubt := _unexplained(own, dtype, unit):
            verdict = _against_reference(sides, dtype, unit, limits)
            verdict.precise_discarded = True
            verdict.notes += (f"the precise run was not used: {doubt}",)
            return verdict
        base = WITH_PRECISE if limits is TWO_ARRAYS else limits
        return _against_precise(sides, basis, dtype, unit, base, own)


def _against_reference(sides: Sides, dtype: DType, unit: float, limits: Figures) -> Verdict:
    verdict, found = _measure(sides.reference, sides.candidate, dtype, unit, limits)
    if not verdict.reason:
        second_look.for_small_faults(verdict, sides, found, dtype, unit)
    return verdict


def _against_precise(
    sides: Sides, basis: Array, dtype: DType, unit: float, base: Figures, own: Profile
) -> Verdict:
    limits = Figures(
        *(max(least, _ALLOWANCE * abs(figure)) for least, figure in zip(base, own.figures, strict=True))
    )
    notable = base.worst if limits.worst > base.worst else math.inf
    verdict, found = _measure(basis, sides.candidate, dtype, unit, limits, notable)
    verdict.basis = basis
    verdict.allowed += ", against the precise run"
    verdict.metrics |= {f"reference_{name}_units": value for name, value in own.figures._asdict().items()}
    # A reference that is poor on its small values must not buy room on the large ones.
    largest, most = (
        found.sweep.totals.largest_notable_difference,
        _ALLOWANCE * own.sweep.totals.largest_difference,
    )
    if not verdict.reason and largest > most:
        verdict.reason, verdict.margin = "element_error", share_of(largest, most)
        verdict.message = (
            f"an element is off by {largest:.3g}; the reference never by more than {most / _ALLOWANCE:.3g}"
        )
    if not verdict.reason:
        second_look.for_small_faults(verdict, sides, found, dtype, unit)
    return verdict


def _measure(
    basis: Array, candidate: Array, dtype: DType, unit: float, limits: Figures, notable: float = math.inf
) -> tuple[Verdict, Profile]:
    for wide in (False, True):
        found = profile(basis, candidate, dtype, unit, limits.worst, notable, wide)
        rms, worst, bias = figures = found.figures
        uses = (worst / limits.worst, rms / limits.rms, abs(bias) / limits.bias)
        if abs(max(uses) - 1) > _NEAR:
            break
    totals, size = found.sweep.totals, candidate.size
    verdict = Verdict(
        allowed=_in_words(limits, unit),
        margin=max(uses),
        metrics={
            "mismatch_count": totals.bad,
            "clash_count": totals.clashes,
            "max_abs_error": totals.largest_difference,
            "unit": unit,
            "rms_units": figures.rms,
            "worst_units": figures.worst,
            "bias_units": figures.bias,
            "rms_limit": limits.rms,
            "worst_limit": limits.worst,
            "bias_limit": limits.bias,
        },
        sweep=found.sweep,
    )
    if totals.clashes:
        verdict.reason, verdict.message, verdict.margin = CLASH, clash_message(totals.clashes, size), None
    elif totals.bad:
        verdict.reason, verdict.message = "element_error", f"{how_many(totals.bad, size)} off"
    elif uses[2] > max(uses[1], 1):
        verdict.reason = "bias"
        verdict.message = (
            f"the values are {abs(bias) * unit:.2g} too {'large' if bias > 0 else 'small'} in proportion"
        )
    elif uses[1] > 1:
        verdict.reason = "rms_error"
        verdict.message = (
            f"the typical error is {rms * unit:.2g} of the scale, more than rounding in {dtype} explains"
        )
    elif totals.non_finite == size:
        verdict.notes = (NO_FINITE_PAIR,)
    elif not (totals.counted_weight_squares or totals.bare_weight_squares):
        verdict.notes = (ALL_ZERO,)
    return verdict, found


@lru_cache(64)
def _in_words(limits: Figures, unit: float) -> str:
    rms, worst, bias = (limit * unit for limit in limits)
    return f"of the local scale: {worst:.2g} for any element, {rms:.2g} RMS, {bias:.2g} overall factor"


def _reference_error(sides: Sides, dtype: DType, unit: float) -> tuple[Profile, Array]:
    """The reference's own distance from the precise run, and the array to hold the candidate against."""
    assert sides.precise is not None
    basis, reference = sides.precise, sides.reference
    own = profile(basis, reference, dtype, unit, math.inf)
    if own.sweep.totals.clashes:  # where one run overflowed and the other did not, either answer will do
        wide = DTYPES["complex128" if basis.dtype.kind == "complex" else "float64"]
        basis = DerivedArray(_either_special, wide, basis, reference, sides.candidate)
    return own, basis


def _either_special(precise: NDArray[Any], reference: NDArray[Any], candidate: NDArray[Any]) -> NDArray[Any]:
    follows_precise = same_values(candidate, precise)
    follows_reference = ~np.isfinite(reference) & same_values(candidate, reference)
    return np.where(follows_reference | ~(np.isfinite(precise) | follows_precise), reference, precise)


def _unexplained(own: Profile, dtype: DType, unit: float) -> str:
    """Why rounding cannot account for the reference's distance from the precise run, if it cannot."""
    rms, worst, bias = (abs(figure) * unit for figure in own.figures)
    most = (2.0**-8, 2.0**-12) if dtype.bits == 32 else (2.0**-4, 2.0**-5)
    if rms > most[0]:
        return f"it differs from the reference by {rms:.2g} of the scale, more than rounding explains"
    if bias > most[1]:
        return f"it differs from the reference by a factor, {bias:.2g}, that rounding does not explain"
    return ""
