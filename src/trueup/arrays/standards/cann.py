"""The two-array methods of Huawei CANN's operator test kit. Defaults follow the candidate's dtype."""

import math
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from trueup.arrays.array import Array, DerivedArray
from trueup.arrays.dtypes import DTYPES, DType
from trueup.arrays.scans.elementwise import Totals
from trueup.arrays.scans.measures import Capped, Identical, Products, Relative
from trueup.arrays.scans.plain import sweep
from trueup.arrays.scans.sweep import Sweep
from trueup.arrays.standards.base import CLASH, Limit, Share, Sides, Standard, Verdict, how_many, stated
from trueup.arrays.standards.counting import count_bad, within_one_step, within_tolerance

ONLY_EXACT = ("float4_e2m1", "float4_e1m2", "float8_e8m0")

_ISCLOSE_TOLERANCES = {"float16": 1e-3, "bfloat16": 1e-3, "float8_e4m3fn": 0.25, "float8_e5m2": 0.5}

# threshold, floor
_STAT_REL_ERR = {
    "float16": (2.0**-10, 2.0**-11),
    "bfloat16": (2.0**-7, 2.0**-8),
    "float32": (2.0**-13, 2.0**-23),
    "float8_e4m3fn": (2.0**-3, 1e-7),
    "float8_e5m2": (2.0**-2, 1e-7),
}

# By edition: rtol, atol, cap_floor. Types that are not listed go as float32.
_MIX_TOLERANCE = {
    "float32": {2: (2.0**-13, 2.0**-13, 0.01), 1: (2.0**-10, 2.0**-16, 0.01)},
    "float16": {2: (2.0**-10, 2.0**-10, 0.1), 1: (2.0**-9, 2.0**-9, 0.1)},
    "bfloat16": {2: (2.0**-7, 2.0**-7, 0.1), 1: (2.0**-6, 2.0**-6, 1.0)},
    "float8_e4m3fn": {2: (2.0**-3, 2.0**-3, 1.0), 1: (2.0**-2, 2.0**-4, 1.0)},
    "float8_e5m2": {2: (2.0**-2, 2.0**-2, 1.0), 1: (2.0**-1, 2.0**-3, 0.1)},
}
_CAP_STEPS = 32


class Isclose(Standard, frozen=True):
    name: ClassVar[str] = "isclose"

    rtol: Limit | None = None
    atol: Limit = 1e-8
    ptol: Share | None = None

    def judge(self, sides: Sides) -> Verdict:
        split = _split_complex32(sides)
        dtype = (split or sides).candidate.dtype
        default = _ISCLOSE_TOLERANCES.get(dtype.name, 1e-4)
        rtol, share = stated(self.rtol, default), stated(self.ptol, default)
        verdict, _ = within_tolerance(split or sides, self.atol, rtol, share=share, overflow=dtype.overflow)
        verdict.judged = split
        return verdict


class BinaryEqual(Standard, frozen=True):
    name: ClassVar[str] = "binary_equal"

    def objection(self, reference: DType, candidate: DType, third: Array | None) -> Verdict | None:
        if reference is candidate or all(side.is_whole and side.bits > 4 for side in (reference, candidate)):
            return None
        message = f"the bits of {candidate} cannot be compared with those of {reference}"
        return Verdict(reason="cross_dtype_uncomparable", message=message)

    def judge(self, sides: Sides) -> Verdict:
        split = _split_complex32(sides)
        reference, candidate = (split or sides).reference, (split or sides).candidate
        if reference.dtype is candidate.dtype is DTYPES["bool"]:
            reference, candidate = reference.viewed_as(DTYPES["uint8"]), candidate.viewed_as(DTYPES["uint8"])
        found = sweep(reference, candidate, Identical())
        if candidate.dtype.kind == "complex" and found.totals.non_finite:
            first = DerivedArray(_without_shared_specials, candidate.dtype, reference, candidate)
            second = DerivedArray(_without_shared_specials, candidate.dtype, candidate, reference)
            found = sweep(first, second, Identical(), nans_match=False)
        verdict = count_bad(found, candidate.size, "bitwise_mismatch", "equal bits", fault="different")
        verdict.reason = verdict.reason and "bitwise_mismatch"
        verdict.margin, verdict.zeros_pass, verdict.judged = None, False, split
        return verdict


class Cosine(Standard, frozen=True):
    name: ClassVar[str] = "cosine"

    rtol: Limit = 0.01

    def judge(self, sides: Sides) -> Verdict:
        reference, candidate, overflow = sides.reference, sides.candidate, sides.candidate.dtype.overflow
        found = sweep(reference, candidate, Products(1.0, 1.0), overflow=overflow)
        totals, scales = found.totals, [1.0, 1.0]
        largest = (totals.largest_reference, totals.largest_term)
        if any(size and not 1e-100 < size < 1e100 for size in largest):  # the squares left float64's range
            scales = [1 / max(size, 1e-300) for size in largest]
            totals = sweep(reference, candidate, Products(*scales), overflow=overflow).totals
        norms = math.sqrt(totals.second_sum), math.sqrt(totals.third_sum)
        cosine = totals.first_sum / (norms[0] * norms[1]) if all(norms) else float(not any(norms))
        cosine = 1.0 if not (totals.largest_error or totals.clashes) else max(-1.0, min(cosine, 1.0))
        ratio = norms[1] / norms[0] * (scales[0] / scales[1]) if norms[0] else None

        verdict = count_bad(found, candidate.size, "", f"1 - cosine <= {self.rtol:g}")
        verdict.metrics = {"cosine": None if verdict.reason else cosine, "norm_ratio": ratio}
        verdict.zeros_pass = self.rtol >= 1 and bool(norms[0])
        if verdict.reason:
            return verdict
        verdict.margin = (1 - cosine) / self.rtol if self.rtol else None
        if 1 - cosine > self.rtol:
            verdict.reason, verdict.message = "similarity_below_threshold", f"the cosine is {cosine:.6g}"
        elif ratio and abs(ratio - 1) > 0.05:
            verdict.notes = (
                f"cosine ignores scale: the candidate's norm is {ratio:.3g} times the reference's",
            )
        return verdict


class Requant(Standard, frozen=True):
    name: ClassVar[str] = "requant"

    ptol: Share | None = None

    def judge(self, sides: Sides) -> Verdict:
        grid = sides.candidate.dtype
        if grid.kind == "float" and grid.bits == 8:
            return within_one_step(sides, grid, stated(self.ptol, 0.001), "precision_exceeded")[0]
        return within_tolerance(sides, 1.0, 0.0, share=stated(self.ptol, 0.0), reason="precision_exceeded")[0]


class Quant(Standard, frozen=True):
    name: ClassVar[str] = "quant"

    ptol: Share = 0.0

    def for_dtype(self, dtype: DType) -> Standard:
        if dtype.kind != "int" or dtype.bits > 8:
            raise self.unsuited(dtype, "4- and 8-bit integers")
        return self

    def judge(self, sides: Sides) -> Verdict:
        return within_tolerance(sides, 1.0, 0.0, share=self.ptol, reason="precision_exceeded")[0]


class _ForOrdinaryFloats(Standard, frozen=True):
    def for_dtype(self, dtype: DType) -> Standard:
        if dtype.kind != "float" or dtype.name in (*ONLY_EXACT, "hifloat8"):
            raise self.unsuited(dtype, "ordinary real floats")
        return self


class StatRelErr(_ForOrdinaryFloats, frozen=True):
    name: ClassVar[str] = "stat_rel_err"

    threshold: Limit | None = None

    def judge(self, sides: Sides) -> Verdict:
        dtype, size = sides.candidate.dtype, sides.candidate.size
        default, floor = _STAT_REL_ERR.get(dtype.name, (2.0**-13, 1e-7))
        threshold = stated(self.threshold, default)
        measure = Relative(0.0, 10 * threshold, floor)
        found = sweep(sides.reference, sides.candidate, measure, overflow=dtype.overflow)
        allowed = f"relative error: mean < {threshold:.3g}, largest < {10 * threshold:.3g}"
        verdict = count_bad(found, size, "threshold_exceeded", allowed)
        verdict.metrics |= {"mere": None, "mare": None, "threshold": threshold}
        finite = size - found.totals.non_finite
        if verdict.reason == CLASH or not finite:
            return verdict
        mere, mare = found.totals.first_sum / finite, found.totals.largest_term
        verdict.metrics |= {"mere": mere, "mare": mare}
        verdict.margin = max(mere, mare / 10) / threshold if threshold else None
        if not (mere < threshold and mare < 10 * threshold):
            verdict.reason = "threshold_exceeded"
            verdict.message = f"the relative error is {mere:.3g} on average and {mare:.3g} at worst"
        return verdict


class MixTolerance(_ForOrdinaryFloats, frozen=True):
    name: ClassVar[str] = "mix_tolerance"

    rtol: Limit | None = None
    atol: Limit | None = None
    required_matched_ratio: Share = 0.99
    max_abs_error_limit: Limit | None = None
    edition: Literal[1, 2] = 2

    def judge(self, sides: Sides) -> Verdict:
        dtype, size = sides.candidate.dtype, sides.candidate.size
        measure = self._measure(dtype)
        found = sweep(sides.reference, sides.candidate, measure, overflow=dtype.overflow)
        totals = found.totals
        matched, over_cap = (size - totals.bad) / size, int(totals.first_sum)
        allowed = (
            f"|error| <= {measure.atol:.3g} + {measure.rtol:.3g} * |reference| for "
            f"{100 * self.required_matched_ratio:g}% of elements, and none over its cap"
        )
        verdict = count_bad(found, size, "", allowed, share=1.0)
        verdict.allowed = allowed
        verdict.metrics |= {
            "matched_ratio": matched,
            "max_abs_error": None if totals.clashes else totals.largest_error,
            "max_abs_error_limit": _cap_at_largest_error(sides, measure, found),
        }
        if verdict.reason:
            return verdict
        spare = 1 - self.required_matched_ratio
        verdict.margin = max(totals.largest_term, (1 - matched) / spare if spare else found.peak)
        if matched < self.required_matched_ratio:
            verdict.reason = "threshold_exceeded"
            verdict.message = f"{how_many(totals.bad, size)} out of tolerance"
        elif over_cap:
            verdict.reason, verdict.message = "threshold_exceeded", f"{how_many(over_cap, size)} over the cap"
        return verdict

    def _measure(self, dtype: DType) -> Capped:
        rtol, atol, cap_floor = _MIX_TOLERANCE.get(dtype.name, _MIX_TOLERANCE["float32"])[self.edition]
        top_step = dtype.eps * 2.0 ** (math.frexp(dtype.largest)[1] - 1)
        return Capped(
            atol=stated(self.atol, atol),
            rtol=stated(self.rtol, rtol),
            cap_floor=stated(self.max_abs_error_limit, cap_floor),
            cap_per_binade=_CAP_STEPS * dtype.eps if self.max_abs_error_limit is None else 0.0,
            half_step_bits=2 ** (52 - dtype.fraction_bits) // 2,
            smallest_normal=dtype.smallest_normal,
            out_of_range=dtype.largest + top_step / 2,
        )


def _split_complex32(sides: Sides) -> Sides | None:
    """CANN takes a complex32 array as twice as many float16 values."""
    if sides.candidate.dtype.name == "complex32" and sides.reference.dtype.kind == "complex":
        return Sides(sides.reference.components(), sides.candidate.components())
    return None


def _without_shared_specials(values: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
    """Complex values with zero for each part that is NaN on both sides."""
    kept = np.array(values)
    for part, other in ((kept.real, others.real), (kept.imag, others.imag)):
        part[np.isnan(part) & np.isnan(other)] = 0
    return kept


def _cap_at_largest_error(sides: Sides, measure: Capped, found: Sweep[Totals]) -> float:
    if found.totals.non_finite == sides.candidate.size:
        return measure.cap_floor
    positions = found.around_largest("largest_error")
    with np.errstate(invalid="ignore", over="ignore"):
        r, c = (side.take(positions).astype(np.float64) for side in (sides.reference, sides.candidate))
        size = abs(float(r[np.argmax(np.where(np.isfinite(r) & np.isfinite(c), np.abs(c - r), -1))]))
    if not size < measure.out_of_range:
        return measure.cap_floor
    rounded = max(float(sides.candidate.dtype.rounded(np.array(size))), measure.smallest_normal)
    return max(measure.cap_floor, measure.cap_per_binade * 2.0 ** (math.frexp(rounded)[1] - 1))
