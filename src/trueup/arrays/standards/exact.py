"""`auto` for types that leave no room for a scale: integers, and floats with a handful of values."""

import numpy as np

from trueup.arrays.array import DerivedArray
from trueup.arrays.dtypes import DType
from trueup.arrays.scans.measures import Tolerance
from trueup.arrays.scans.plain import sweep
from trueup.arrays.standards.base import ALL_ZERO, CLASH, Sides, Verdict, how_many
from trueup.arrays.standards.counting import count_bad, within_one_step

_EQUAL = Tolerance(0.0, 0.0)
_TIES = 0.01  # the share of integers that rounding may decide
_MAY_MOVE = 0.02


def integers(sides: Sides) -> Verdict:
    """Equal to the reference or, at the few places where rounding decided its answer, to the precise run."""
    reference, candidate, precise = sides.reference, sides.candidate, sides.precise
    found = sweep(reference, candidate, _EQUAL)
    ties = precise and precise.dtype is reference.dtype and reference.dtype.bits >= 8 and found.totals.bad
    if precise and ties and sweep(reference, precise, _EQUAL).totals.bad <= _TIES * candidate.size:
        either = DerivedArray(
            lambda r, p, c: np.where(c == p, p, r), reference.dtype, reference, precise, candidate
        )
        found = sweep(either, candidate, _EQUAL)
    verdict = count_bad(found, candidate.size, "value_mismatch", "equal values", fault="different")
    verdict.margin = None
    if candidate.dtype.kind == "int" and candidate.dtype.bits <= 8 and found.totals.largest_error == 1:
        verdict.hint = "no value is off by more than 1; if these are quantised floats, use the standard quant"
    if not (verdict.reason or found.totals.largest_reference):
        verdict.notes = (ALL_ZERO,)
    return verdict


def coarse_floats(sides: Sides, grid: DType) -> Verdict:
    """A value near a tie may round either way, so a few may move one step."""
    verdict, totals = within_one_step(sides, grid, 0.0, "element_error")
    moved, size = round(totals.error_sum), sides.candidate.size
    verdict.allowed = f"one step of {grid}, for {_MAY_MOVE:.0%} of elements"
    if not verdict.reason:
        verdict.margin = moved / size / _MAY_MOVE
        if verdict.margin > 1:
            verdict.reason, verdict.message = "rms_error", f"{how_many(moved, size)} one step off"
    return verdict


def without_nan(sides: Sides) -> Verdict | None:
    """A failure if the candidate holds any NaN."""
    found = sweep(sides.candidate, sides.candidate, _EQUAL, nans_match=False)
    return count_bad(found, sides.candidate.size, CLASH, "no NaN") if found.totals.bad else None
