"""NVIDIA Polygraphy's simple comparison. Its two bounds are alternatives, never summed."""

from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from trueup.arrays.array import Array, DerivedArray
from trueup.arrays.dtypes import DTYPES
from trueup.arrays.scans.elementwise import Totals
from trueup.arrays.scans.measures import ZERO_STAND_IN, Relative
from trueup.arrays.scans.plain import sweep
from trueup.arrays.scans.quantiles import quantile
from trueup.arrays.standards.base import CLASH, Limit, Share, Sides, Standard, Verdict, share_of
from trueup.arrays.standards.counting import count_bad


class PolygraphySimple(Standard, frozen=True):
    name: ClassVar[str] = "polygraphy_simple"

    rtol: Limit = 1e-5
    atol: Limit = 1e-5
    check_error_stat: Literal["elemwise", "max", "mean", "median", "quantile"] = "elemwise"
    error_quantile: Share = 0.99
    infinities_compare_equal: bool = False

    def judge(self, sides: Sides) -> Verdict:
        found = sweep(
            sides.reference,
            sides.candidate,
            Relative(self.atol, self.rtol, 0.0),
            nans_match=False,
            infinities_match=self.infinities_compare_equal,
        )
        each = self.check_error_stat == "elemwise"
        statistic = "max" if each else self.check_error_stat
        allowed = f"{'' if each else statistic + ' '}|error| <= {self.atol:g}, or relative <= {self.rtol:g}"
        verdict = count_bad(found, sides.candidate.size, "tolerance_exceeded", allowed)
        absolute, relative = (None, None) if verdict.reason == CLASH else self._errors(sides, found.totals)
        verdict.metrics |= {f"{statistic}_absdiff": absolute, f"{statistic}_reldiff": relative}
        if not each and absolute is not None and relative is not None:
            passed = absolute <= self.atol or relative <= self.rtol
            verdict.reason = None if passed else "tolerance_exceeded"
            verdict.message = (
                "" if passed else f"the {statistic} error is {absolute:.3g} ({relative:.3g} relative)"
            )
            verdict.margin = min(share_of(absolute, self.atol), share_of(relative, self.rtol))
        return verdict

    def _errors(self, sides: Sides, totals: Totals) -> tuple[float, float]:
        if self.check_error_stat in ("elemwise", "max"):
            return totals.largest_error, totals.largest_term
        if self.check_error_stat == "mean":
            return totals.error_sum / sides.candidate.size, totals.first_sum / sides.candidate.size
        share = 0.5 if self.check_error_stat == "median" else self.error_quantile
        return quantile(_derived(_absolute, sides), share), quantile(_derived(_relative, sides), share)


def _derived(formula: Any, sides: Sides) -> Array:
    return DerivedArray(formula, DTYPES["float64"], sides.reference, sides.candidate)


def _absolute(r: NDArray[Any], c: NDArray[Any]) -> Any:
    if r.dtype == c.dtype and r.dtype.kind in "iu":
        return (np.maximum(r, c) - np.minimum(r, c)).view(f"u{r.itemsize}")
    return np.where(r == c, 0, np.abs(np.subtract(c, r, dtype=np.result_type(r, c, np.float64))))


def _relative(r: NDArray[Any], c: NDArray[Any]) -> NDArray[Any]:
    size = np.abs(r.astype(np.result_type(r, np.float64)))
    return np.asarray(_absolute(r, c) / np.where(size == 0, ZERO_STAND_IN, size))
