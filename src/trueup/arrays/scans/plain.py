"""Applying a measure to every pair of elements."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from trueup.arrays.array import Array, Tile
from trueup.arrays.scans import elementwise
from trueup.arrays.scans.elementwise import Totals
from trueup.arrays.scans.measures import Measure
from trueup.arrays.scans.operands import Workspace, working_types
from trueup.arrays.scans.sweep import Loop, Sweep
from trueup.arrays.scans.tiling import TILE, runs


def sweep(
    reference: Array,
    candidate: Array,
    measure: Measure,
    *,
    overflow: float = math.inf,
    nans_match: bool = True,
    infinities_match: bool = True,
) -> Sweep[Totals]:
    """Scan two arrays of one shape. A reference of at least `overflow` matches an infinity."""
    sides, relocate = (reference, candidate), None
    if reference.size > TILE and all(
        type(side) is Array and not side.data.flags.c_contiguous for side in sides
    ):
        sides, relocate = _in_memory_order(reference, candidate)
    working = working_types(reference.dtype, candidate.dtype)
    return Sweep(
        _LOOP,
        (measure, overflow, nans_match, infinities_match),
        sides,
        working,
        runs(reference.size),
        relocate,
    )


def _run(
    r: Any,
    r_pitch: int,
    c: Any,
    c_pitch: int,
    tile: Tile,
    count: int,
    space: Workspace,
    settings: Any,
    rows: Any,
    every_score: bool,
) -> None:
    if every_score:
        elementwise.score(r, c, *settings, space.scores)
    else:
        elementwise.scan(r, c, *settings, space.scores, space.cleaned_r, space.cleaned_c, tile.columns, rows)


_LOOP = Loop(_run, Totals, counts=4, sums=5)


def _in_memory_order(reference: Array, candidate: Array) -> tuple[tuple[Array, Array], Callable[[Any], Any]]:
    """Both arrays with their axes in the order of the reference's memory, and the way back for positions."""
    order = np.argsort([-abs(stride) for stride in reference.data.strides], kind="stable")
    first, second = (Array(side.data.transpose(order), side.dtype) for side in (reference, candidate))

    def relocate(positions: Any) -> Any:
        index = np.unravel_index(positions, first.shape)
        return np.ravel_multi_index([index[axis] for axis in np.argsort(order)], reference.shape)

    return (first, second), relocate
