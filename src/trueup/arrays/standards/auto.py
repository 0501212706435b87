"""The default standard. It needs no tolerance: docs/auto.md has the rule and its reasons."""

import math
from functools import lru_cache
from typing import Annotated, ClassVar

from msgspec import Meta

from trueup.arrays.array import Array
from trueup.arrays.dtypes import DType
from trueup.arrays.standards import conditioning, exact, precise, second_look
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
    share_of,
)
from trueup.arrays.standards.profile import Figures, Profile, profile
from trueup.arrays.standards.units import declared_unit, precision_hint, unit_of

TWO_ARRAYS = Figures(rms=1.5, worst=12.0, bias=0.75)
WITH_PRECISE = {16: Figures(rms=0.75, worst=6.0, bias=0.75), 32: Figures(rms=0.75, worst=12.0, bias=0.75)}
DECLARED = Figures(rms=1.5, worst=12.0, bias=1.5)  # hardware that truncates its inputs leans one way
EIGHT_BITS_AGAINST_WIDER = Figures(rms=3.0, worst=12.0, bias=0.75)

_WORST_PER_RMS = 20  # in 16 bits, an element further out than this stands out from the noise around it
_NEAR = 1e-4  # this close to a limit, float32's rounding could turn the verdict


class Auto(Standard, frozen=True):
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
        dtype = _coarser_float(sides.reference.dtype, sides.candidate.dtype)
        if dtype is None:
            verdict = exact.integers(sides)
        elif dtype.bits < 8 or dtype.name in ("float8_e8m0", "hifloat8"):
            verdict = exact.coarse_floats(sides, dtype)
        else:
            verdict = self._scaled(sides, dtype)
            if verdict.reason and sides.nudged and dtype.bits in (16, 32):
                conditioning.reconsider(verdict, sides, lambda excused: self._scaled(excused, dtype))
        if not (verdict.reason or self.equal_nan) and verdict.sweep and verdict.sweep.totals.non_finite:
            verdict = exact.without_nan(sides) or verdict
        verdict.zeros_pass = False
        return verdict

    def _scaled(self, sides: Sides, dtype: DType) -> Verdict:
        unit, limits = unit_of(dtype), TWO_ARRAYS
        if dtype.bits == 8 and sides.reference.dtype is not sides.candidate.dtype:
            limits = EIGHT_BITS_AGAINST_WIDER
        if self.precision and (declared := declared_unit(self.precision)) >= unit:
            unit, limits = declared, DECLARED
        if sides.precise is None or dtype.bits not in (16, 32):
            return _against_reference(sides, dtype, unit, limits)
        run, own = precise.reference_error(sides.precise, sides.reference, dtype, unit)
        if doubt := precise.unexplained(own, dtype, unit):
            verdict = _against_reference(sides, dtype, unit, limits)
            verdict.precise_discarded = True
            conditioning.reconsider_noise(verdict, sides, own, dtype, unit)
            verdict.notes += (f"the precise run was not used: {doubt}",)
            return verdict
        basis = precise.basis(run, sides.reference, sides.candidate, own)
        base = WITH_PRECISE[dtype.bits] if limits is TWO_ARRAYS else limits
        return _against_precise(sides, basis, own, dtype, unit, base)


@lru_cache(256)
def _coarser_float(reference: DType, candidate: DType) -> DType | None:
    floats = [dtype.component for dtype in (candidate, reference) if not dtype.is_whole]
    return max(floats, key=lambda dtype: dtype.eps, default=None)


def _against_reference(sides: Sides, dtype: DType, unit: float, limits: Figures) -> Verdict:
    verdict, found = _measure(sides.reference, sides.candidate, dtype, unit, limits)
    if not verdict.reason and dtype.bits == 16 and limits is TWO_ARRAYS:
        quiet_limit = max(WITH_PRECISE[16].worst, _WORST_PER_RMS * found.figures.rms)
        if found.figures.worst > quiet_limit:
            limits = limits._replace(worst=quiet_limit)
            return _measure(sides.reference, sides.candidate, dtype, unit, limits)[0]
        verdict.margin = max(verdict.margin or 0.0, found.figures.worst / quiet_limit)
    second_look.for_small_faults(verdict, sides, found, dtype, unit)
    return verdict


def _against_precise(
    sides: Sides, basis: Array, own: Profile, dtype: DType, unit: float, base: Figures
) -> Verdict:
    limits = precise.widened(base, own, dtype, unit)
    notable = base.worst if limits.worst > base.worst else math.inf
    verdict, found = _measure(basis, sides.candidate, dtype, unit, limits, notable)
    verdict.basis = basis
    verdict.allowed += ", against the precise run"
    verdict.metrics |= {f"reference_{name}_units": value for name, value in own.figures._asdict().items()}
    # A reference that is poor on its small values must not buy room on the large ones.
    largest, reference_largest = (
        found.sweep.totals.largest_notable_difference,
        own.sweep.totals.largest_difference,
    )
    most = reference_largest * max(precise.ALLOWANCE, share_of(limits.worst, own.figures.worst))
    if not verdict.reason and largest > most:
        verdict.reason, verdict.margin = "element_error", share_of(largest, most)
        verdict.message = (
            f"an element is off by {largest:.3g}; the reference is never off by over {reference_largest:.3g}"
        )
    second_look.for_small_faults(verdict, sides, found, dtype, unit)
    return verdict


def _measure(
    basis: Array, candidate: Array, dtype: DType, unit: float, limits: Figures, notable: float = math.inf
) -> tuple[Verdict, Profile]:
    for wide in (False, True):
        found = profile(basis, candidate, dtype, unit, limits.worst, notable, wide)
        rms, worst, bias = found.figures
        margin = max(worst / limits.worst, rms / limits.rms, abs(bias) / limits.bias)
        if abs(margin - 1) > _NEAR:
            break
    totals, size = found.sweep.totals, candidate.size
    verdict = Verdict(
        allowed=_in_words(limits, unit),
        margin=margin,
        metrics={
            "mismatch_count": totals.bad,
            "clash_count": totals.clashes,
            "max_abs_error": totals.largest_difference,
            "unit": unit,
            "rms_units": rms,
            "worst_units": worst,
            "bias_units": bias,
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
    elif abs(bias) > limits.bias:
        verdict.reason = "bias"
        verdict.message = (
            f"the values are too {'large' if bias > 0 else 'small'} by {abs(bias) * unit:.2g} of their size"
        )
    elif rms > limits.rms:
        verdict.reason = "rms_error"
        verdict.message = (
            f"the typical error is {rms * unit:.2g} of the scale, more than {dtype} rounding explains"
        )
    elif totals.non_finite == size:
        verdict.notes = (NO_FINITE_PAIR,)
    elif not (totals.counted_weight_squares or totals.bare_weight_squares or worst):
        verdict.notes = (ALL_ZERO,)
    if verdict.reason in ("element_error", "rms_error") and rms > limits.rms and abs(bias) < rms / 2:
        verdict.hint = precision_hint(rms * unit, worst * unit, unit)
    return verdict, found


@lru_cache(64)
def _in_words(limits: Figures, unit: float) -> str:
    rms, worst, bias = (limit * unit for limit in limits)
    return f"{worst:.2g} of the local scale in any element, {rms:.2g} as RMS, {bias:.2g} as an overall factor"
