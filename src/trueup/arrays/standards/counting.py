"""The verdict shared by the standards that count bad elements."""

import math

from trueup.arrays.dtypes import DType
from trueup.arrays.scans.elementwise import Totals
from trueup.arrays.scans.measures import Tolerance
from trueup.arrays.scans.plain import sweep
from trueup.arrays.scans.sweep import Sweep
from trueup.arrays.standards.base import CLASH, NO_FINITE_PAIR, Sides, Verdict, clash_message, how_many
from trueup.arrays.standards.ranks import ranks


def count_bad(
    found: Sweep[Totals],
    size: int,
    reason: str,
    allowed: str,
    *,
    share: float = 0.0,
    fault: str = "out of tolerance",
) -> Verdict:
    """Pass when nothing clashes and at most `share` of the elements are bad."""
    totals = found.totals
    verdict = Verdict(
        allowed=f"{allowed}, for all but {100 * share:g}% of elements" if share else allowed,
        margin=totals.bad / size / share if share else found.peak,
        metrics={
            "mismatch_count": totals.bad,
            "precision": (size - totals.bad) / size,
            "clash_count": totals.clashes,
            "max_abs_error": totals.largest_error,
        },
        sweep=found,
    )
    if totals.clashes:
        verdict.reason, verdict.message, verdict.margin = CLASH, clash_message(totals.clashes, size), None
    elif found.peak == math.inf:
        verdict.reason, verdict.margin = CLASH, None
        verdict.message = "both sides hold NaN or infinity, which this standard does not take as equal"
    elif totals.bad / size > share:
        verdict.reason, verdict.message = reason, f"{how_many(totals.bad, size)} {fault}"
    elif totals.non_finite == size:
        verdict.notes = (NO_FINITE_PAIR,)
    return verdict


def within_tolerance(
    sides: Sides,
    atol: float,
    rtol: float,
    *,
    share: float = 0.0,
    reason: str = "tolerance_exceeded",
    overflow: float = math.inf,
    nans_match: bool = True,
) -> tuple[Verdict, Totals]:
    measure = Tolerance(atol, rtol)
    found = sweep(sides.reference, sides.candidate, measure, overflow=overflow, nans_match=nans_match)
    totals = found.totals
    if rtol:
        allowed = f"|error| <= {atol:g} + {rtol:g} * |reference|"
    else:
        allowed = f"|error| <= {atol:g}" if atol else "equal values"
    verdict = count_bad(found, sides.candidate.size, reason, allowed, share=share)
    if not (atol or rtol or share):
        verdict.margin = None
    if not share:  # zeros pass everywhere if they pass at the largest reference
        largest = totals.largest_reference
        verdict.zeros_pass = not totals.non_finite and 0 < largest <= atol + rtol * largest
    return verdict, totals


def within_one_step(sides: Sides, grid: DType, share: float, reason: str) -> tuple[Verdict, Totals]:
    """Neighbours on the grid of a small float type count as equal."""
    found = sweep(ranks(sides.reference, grid), ranks(sides.candidate, grid), Tolerance(1.0, 0.0))
    allowed, size = f"one step of {grid}", sides.candidate.size
    verdict = count_bad(found, size, reason, allowed, share=share, fault="more than a step off")
    verdict.metrics["max_steps"] = verdict.metrics.pop("max_abs_error")
    return verdict, found.totals
