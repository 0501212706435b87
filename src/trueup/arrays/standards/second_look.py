"""Faults that are too small for `auto`'s limits, but have a signature that rounding does not.

Each look is taken only when the scan's totals hint at its fault, and may turn a pass into a failure.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trueup.arrays.array import Array, DerivedArray
from trueup.arrays.dtypes import DTYPES, DType
from trueup.arrays.scans.elementwise import Totals
from trueup.arrays.scans.measures import Tolerance, Whole
from trueup.arrays.scans.plain import sweep
from trueup.arrays.scans.sweep import Positions, Sweep
from trueup.arrays.standards.base import Sides, Verdict, how_many
from trueup.arrays.standards.profile import Profile
from trueup.arrays.standards.units import unit_of

_SAMPLE = 4096
_ENOUGH_WHOLE = 16
_ENOUGH_LOST = 8
_LOST_SHARE = 0.005
_FLOAT32_NOISE = 2.0**-16
_LINE_FACTOR = 2.5  # units
_SHORTEST_LINE, _LONGEST_LINE, _OTHER_LINES = 16, 2**16, 12


def for_small_faults(verdict: Verdict, sides: Sides, found: Profile, dtype: DType, unit: float) -> None:
    if verdict.reason or dtype.bits == 8 or unit != unit_of(dtype) or sides.candidate.dtype.kind == "complex":
        return
    totals, basis = found.sweep.totals, verdict.basis or sides.reference
    if not totals.fractional and totals.largest_difference > 0.5:
        _whole_numbers(verdict, basis, sides, dtype)
    if dtype.bits != 16:
        return
    if not verdict.reason and -0.55 < found.figures.bias < -0.1:
        _truncation(verdict, basis, sides.candidate, dtype)
    if not verdict.reason and totals.lost >= max(_ENOUGH_LOST, _LOST_SHARE * totals.counted):
        _small_values(verdict, basis, sides.candidate, dtype)
    if not verdict.reason and found.figures.worst > _LINE_FACTOR:
        _one_line(verdict, basis, sides.candidate, found.sweep.worst(1)[0][1], dtype)


def _whole_numbers(verdict: Verdict, basis: Array, sides: Sides, dtype: DType) -> None:
    """Counts and indices that the type holds exactly must be exact."""
    measure = Whole(1 / dtype.eps)
    found = sweep(basis, sides.candidate, measure, overflow=dtype.overflow)
    totals = found.totals
    fractional, exact = totals.first_sum, totals.second_sum
    # In a wide type, even one number is unlikely to be whole on both sides by chance.
    spare_bits = dtype.bits > 16 and totals.largest_reference < measure.exact_below / 8
    enough = 1 if verdict.basis or (spare_bits and totals.largest_error % 1 == 0) else _ENOUGH_WHOLE
    if fractional or exact < enough:
        return
    if verdict.basis and totals.bad:  # only where the reference got it exactly, too
        arrays = (basis, sides.reference, sides.candidate)
        agreed = DerivedArray(lambda y, r, c: np.where(r == y, y, c), DTYPES["float64"], *arrays)
        found = sweep(agreed, sides.candidate, measure)
    if found.totals.bad:
        _fail(verdict, "whole_number_mismatch", found, sides.candidate, "off, in an array of whole numbers")
        verdict.allowed = "equal values, since all are whole numbers"


def _truncation(verdict: Verdict, basis: Array, candidate: Array, dtype: DType) -> None:
    """Cutting bits off moves half of all values one step towards zero, wherever they lie in their binade.

    A constant that was rounded down moves values that way too, but more of those high in their binade.
    """
    positions = _sample(candidate.size)
    nearest, actual = np.abs(dtype.rounded(basis.take(positions))), np.abs(candidate.take(positions))
    usable = np.isfinite(nearest) & (nearest > dtype.smallest_normal)
    steps = np.searchsorted(dtype.ladder, nearest[usable]) - np.searchsorted(dtype.ladder, actual[usable])
    low = np.frexp(nearest[usable])[0] < 0.7
    halves = (steps[low] == 1, steps[~low] == 1)
    even = all(
        len(half) >= 128 and abs(half.mean() - 0.5) < 0.015 + 1.5 / len(half) ** 0.5 for half in halves
    )
    if even and np.isin(steps, (0, 1)).mean() >= 0.98:
        verdict.reason, verdict.margin = "truncated", None
        verdict.message = f"values were cut to {dtype}, not rounded: half of them are one step towards zero"


def _small_values(verdict: Verdict, basis: Array, candidate: Array, dtype: DType) -> None:
    """Cancellation spoils small values gradually. Values lost beside exact ones as small are a fault."""
    size, relative = _relative_errors(basis, candidate, _sample(candidate.size), dtype)
    lost, sound = np.abs(relative) > 0.5, np.abs(relative) <= 2 * dtype.eps
    if lost.sum() < _ENOUGH_LOST or not sound.any() or (~lost & ~sound).sum() > lost.sum() / 4:
        return
    edge = np.quantile(size[lost], 0.75)
    beside = ~lost & (size < 16 * edge)
    if edge > _FLOAT32_NOISE * np.median(size[sound]) and beside.sum() >= 12 and sound[beside].mean() >= 0.9:
        found = sweep(basis, candidate, Tolerance(dtype.smallest_normal, 0.5), overflow=dtype.overflow)
        _fail(
            verdict,
            "small_values_wrong",
            found,
            candidate,
            "small and far off, while others as small are exact",
        )


def _one_line(verdict: Verdict, basis: Array, candidate: Array, worst: int, dtype: DType) -> None:
    """The row or column through the worst element is off by one factor, and others like it are not."""

    def factor(positions: Positions) -> float:
        relative = _relative_errors(basis, candidate, positions, dtype)[1]
        if len(relative) < _SHORTEST_LINE:
            return 0.0
        low, middle, high = np.sort(relative)[np.arange(1, 4) * len(relative) // 4]
        return float(middle) if high - low < abs(middle) else 0.0

    for name, line, others in _lines_through(worst, candidate):
        own = factor(line)
        if (
            abs(own) > _LINE_FACTOR * dtype.eps
            and abs(own) > 4 * sorted(abs(factor(other)) for other in others)[-3]
        ):
            verdict.reason, verdict.margin = "line_factor", abs(own) / (_LINE_FACTOR * dtype.eps)
            verdict.message = (
                f"the {name} through the worst element is {own:+.1%} off as a whole; others are not"
            )
            return


def _lines_through(position: int, array: Array) -> Iterator[tuple[str, Positions, Iterator[Positions]]]:
    """The row and the column through a position; with each, some other rows or columns."""
    columns = next((length for length in reversed(array.shape) if length > 1), 1)
    rows = array.size // columns
    row, column = divmod(position, columns)
    for name, own, count, step, length, stride in (
        ("row", row, rows, columns, columns, 1),
        ("column", column, columns, 1, rows, columns),
    ):
        if count >= 4 and length >= _SHORTEST_LINE:
            along = np.arange(0, length, -(-length // _LONGEST_LINE)) * stride
            others = (own + 1 + np.arange(_OTHER_LINES) * (count - 1) // _OTHER_LINES) % count
            yield name, own * step + along, map(along.__add__, others * step)


def _relative_errors(
    basis: Array, candidate: Array, positions: Positions, dtype: DType
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Sizes and signed relative errors, where the reference is a normal number."""
    expected, actual = basis.take(positions).astype(np.float64), candidate.take(positions)
    usable = np.isfinite(expected) & (np.abs(expected) > dtype.smallest_normal)
    return np.abs(expected[usable]), actual[usable] / expected[usable] - 1


def _sample(size: int) -> Positions:
    return np.arange(size) if size <= _SAMPLE else np.random.default_rng(0).integers(size, size=_SAMPLE)


def _fail(verdict: Verdict, reason: str, found: Sweep[Totals], candidate: Array, fault: str) -> None:
    verdict.reason, verdict.margin, verdict.sweep = reason, None, found
    verdict.message = f"{how_many(found.totals.bad, candidate.size)} {fault}"
    verdict.metrics["mismatch_count"] = found.totals.bad
