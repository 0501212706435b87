"""Floats of at most 8 bits as their rank among the type's values, so that neighbours are 1 apart."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trueup.arrays.array import Array, DerivedArray
from trueup.arrays.dtypes import DTYPES, DType


def ranks(array: Array, grid: DType) -> Array:
    """Each value's rank once it is rounded to `grid`. NaN and infinity stay as they are."""
    if array.dtype is grid:
        return array.viewed_as(_rank_type(grid))
    return DerivedArray(lambda values: _rank(grid.rounded(values), grid), DTYPES["float32"], array)


@cache
def _rank_type(grid: DType) -> DType:
    return DType(
        f"rank in {grid}", "float", grid.bits, grid.storage, decode=_rank(grid.table, grid).__getitem__
    )


def _rank(values: NDArray[Any], grid: DType) -> NDArray[Any]:
    return np.where(np.isfinite(values), np.searchsorted(grid.ladder, values), values)
