"""Faults that are too small for `auto`'s limits, but have a signature that rounding does not."""

import numpy as np

from trueup.arrays.array import DerivedArray
from trueup.arrays.dtypes import DTYPES, DType
from trueup.arrays.scans.measures import Whole
from trueup.arrays.scans.sweep import sweep
from trueup.arrays.standards.base import Sides, Verdict, how_many
from trueup.arrays.standards.profile import Profile
from trueup.arrays.standards.units import unit_of

_ENOUGH_WHOLE = 16
_ENOUGH_TO_SEE_TRUNCATION = 256
_SAMPLE = 4096


def for_small_faults(verdict: Verdict, sides: Sides, found: Profile, dtype: DType, unit: float) -> None:
    """Turn a passing verdict into a failure if one of the signatures shows."""
    if dtype.bits == 8 or unit != unit_of(dtype) or sides.candidate.dtype.kind == "complex":
        return
    totals = found.sweep.totals
    if not totals.fractional and totals.largest_difference > 0.5:
        _whole_numbers(verdict, sides, dtype)
    if dtype.bits == 16 and -0.55 < found.figures.bias < -0.1 and not verdict.reason:
        _truncation(verdict, sides, dtype)


def _whole_numbers(verdict: Verdict, sides: Sides, dtype: DType) -> None:
    """Counts and indices that the type holds exactly must be exact."""
    basis, size = verdict.basis or sides.reference, sides.candidate.size
    measure = Whole(1 / dtype.eps)
    found = sweep(basis, sides.candidate, measure, overflow=dtype.overflow)
    fractional, exact = found.totals.first_sum, found.totals.second_sum
    if fractional or exact < (1 if verdict.basis else _ENOUGH_WHOLE) or not found.totals.bad:
        return
    if verdict.basis:  # only where the reference got it exactly, too
        arrays = (basis, sides.reference, sides.candidate)
        agreed = DerivedArray(lambda y, r, c: np.where(r == y, y, c), DTYPES["float64"], *arrays)
        found = sweep(agreed, sides.candidate, measure)
    if found.totals.bad:
        verdict.reason, verdict.allowed = "whole_number_mismatch", "equal values, since all are whole numbers"
        verdict.message = f"{how_many(found.totals.bad, size)} off, in an array of whole numbers"
        verdict.margin, verdict.sweep = None, found
        verdict.metrics["mismatch_count"] = found.totals.bad


def _truncation(verdict: Verdict, sides: Sides, dtype: DType) -> None:
    """Cutting bits off moves half of all values one step towards zero, wherever they lie in their binade.

    A constant that was rounded down moves values that way too, but more of those high in their binade.
    """
    size = sides.candidate.size
    positions = np.arange(size) if size <= _SAMPLE else np.random.default_rng(0).integers(size, size=_SAMPLE)
    nearest = np.abs(dtype.rounded((verdict.basis or sides.reference).take(positions)))
    actual = np.abs(sides.candidate.take(positions))
    usable = np.isfinite(nearest) & (nearest > dtype.smallest_normal)
    if usable.sum() < _ENOUGH_TO_SEE_TRUNCATION:
        return
    nearest, actual = nearest[usable], actual[usable]
    steps = np.searchsorted(dtype.ladder, nearest) - np.searchsorted(dtype.ladder, actual)
    if np.isin(steps, (0, 1)).mean() < 0.98:
        return
    place = np.frexp(nearest)[0]
    low, high = steps[place < 0.7] == 1, steps[place >= 0.7] == 1
    if all(
        len(half) >= 64 and abs(half.mean() - 0.5) < 0.015 + 1.5 / len(half) ** 0.5 for half in (low, high)
    ):
        verdict.reason, verdict.margin = "truncated", None
        verdict.message = f"values were cut to {dtype}, not rounded: half of them are one step towards zero"
