"""The checks of torch, NumPy and AMD's Accordo."""

from typing import Annotated, ClassVar

from msgspec import Meta

from trueup.arrays.array import Array
from trueup.arrays.dtypes import DType
from trueup.arrays.scans.measures import Steps
from trueup.arrays.scans.plain import sweep
from trueup.arrays.standards.base import Limit, Sides, Standard, Verdict, dtype_mismatch, stated
from trueup.arrays.standards.counting import count_bad, within_tolerance
from trueup.errors import InputError

# rtol and atol, from torch.testing.assert_close. Every other type is compared exactly.
_TORCH_DEFAULTS = {
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
}
_IEEE_FLOATS = ("float16", "float32", "float64")


class TorchAssertClose(Standard, frozen=True):
    name: ClassVar[str] = "torch_assert_close"

    rtol: Limit | None = None
    atol: Limit | None = None
    equal_nan: bool = False
    check_dtype: bool = True

    def __post_init__(self) -> None:
        if (self.rtol is None) != (self.atol is None):
            raise InputError("give both rtol and atol, or neither; half a tolerance is ambiguous")

    def objection(self, reference: DType, candidate: DType, third: Array | None) -> Verdict | None:
        if self.check_dtype and reference is not candidate:
            return dtype_mismatch(reference, candidate, "; set check_dtype=false to compare the values")
        return None

    def judge(self, sides: Sides) -> Verdict:
        first = _TORCH_DEFAULTS.get(sides.reference.dtype.component.name, (0.0, 0.0))
        second = _TORCH_DEFAULTS.get(sides.candidate.dtype.component.name, (0.0, 0.0))
        rtol, atol = stated(self.rtol, max(first[0], second[0])), stated(self.atol, max(first[1], second[1]))
        verdict, totals = within_tolerance(sides, atol, rtol, nans_match=self.equal_nan)
        verdict.metrics["max_abs_among_mismatches"] = totals.largest_bad_error if totals.bad else None
        return verdict


class NumpyAllclose(Standard, frozen=True):
    name: ClassVar[str] = "numpy_allclose"

    rtol: Limit = 1e-7
    atol: Limit = 0.0
    equal_nan: bool = True
    strict: bool = False

    def objection(self, reference: DType, candidate: DType, third: Array | None) -> Verdict | None:
        return dtype_mismatch(reference, candidate) if self.strict and reference is not candidate else None

    def judge(self, sides: Sides) -> Verdict:
        return within_tolerance(sides, self.atol, self.rtol, nans_match=self.equal_nan)[0]


class NumpyMaxUlp(Standard, frozen=True):
    name: ClassVar[str] = "numpy_max_ulp"

    maxulp: Annotated[int, Meta(ge=0)] = 1

    def objection(self, reference: DType, candidate: DType, third: Array | None) -> Verdict | None:
        for dtype in (reference, candidate):
            if dtype.name not in _IEEE_FLOATS:
                raise self.unsuited(dtype, "float16, float32 and float64")
        return None

    def judge(self, sides: Sides) -> Verdict:
        grid = max(sides.reference.dtype, sides.candidate.dtype, key=lambda dtype: dtype.bits)
        steps = Steps(float(self.maxulp), 52 - grid.fraction_bits, grid.smallest_normal)
        found = sweep(sides.reference, sides.candidate, steps)
        allowed = f"{self.maxulp} ULP of {grid}"
        verdict = count_bad(
            found, sides.candidate.size, "ulp_exceeded", allowed, fault="too many steps apart"
        )
        verdict.metrics["max_ulp"] = int(verdict.metrics.pop("max_abs_error") or 0)
        verdict.zeros_pass = (
            0 < found.totals.largest_reference <= self.maxulp * grid.eps * grid.smallest_normal
        )
        return verdict


class Accordo(Standard, frozen=True):
    name: ClassVar[str] = "accordo"

    rtol: Limit = 1e-5
    atol: Limit = 1e-8
    tolerance: Limit | None = None
    equal_nan: bool = False

    def judge(self, sides: Sides) -> Verdict:
        atol = stated(self.tolerance, self.atol)
        verdict, totals = within_tolerance(sides, atol, self.rtol, nans_match=self.equal_nan)
        finite = sides.candidate.size - totals.non_finite
        verdict.metrics["max_difference"] = totals.largest_error
        verdict.metrics["mean_difference"] = totals.error_sum / finite if finite else 0.0
        return verdict
