"""The levels of the scores' tolerance ladder that each output passes, from one scan a draw."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from trueup.arrays.array import Array
from trueup.scores.ladder import LEVELS, SLOPES, tolerance

Ladders = dict[str, tuple[int, ...]]


def narrowed(ladders: Ladders, reference: Mapping[str, Any], candidate: Mapping[str, Any]) -> Ladders:
    """The levels that hold on this draw too."""
    found = {
        name: levels_passed(leaf, candidate[name])
        for name, leaf in reference.items()
        if _comparable(leaf, candidate.get(name))
    }
    return ladders | {name: min(own, ladders.get(name, own), key=len) for name, own in found.items()}


def levels_passed(reference: Array, candidate: Array) -> tuple[int, ...]:
    """NaN passes no level, even on both sides."""
    if reference.dtype.name not in SLOPES or not reference.size:
        return tuple(LEVELS) if np.array_equal(reference, candidate) else ()
    from trueup.arrays.scans.measures import Ladder  # Numba is slow to import
    from trueup.arrays.scans.plain import sweep

    totals = sweep(reference, candidate, Ladder(*_limits(reference.dtype.name)), nans_match=False).totals
    # Both limits rise with the level, so the levels that an element misses are the lowest ones.
    return () if totals.bad else tuple(LEVELS[int(totals.largest_term) :])


def _comparable(reference: Any, candidate: Any) -> bool:
    return (
        isinstance(reference, Array)
        and isinstance(candidate, Array)
        and (reference.shape, reference.dtype) == (candidate.shape, candidate.dtype)
    )


@cache
def _limits(dtype: str) -> tuple[tuple[float, ...], ...]:
    return tuple(zip(*(tolerance(dtype, t) for t in LEVELS), strict=True))
