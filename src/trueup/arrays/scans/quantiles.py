"""Exact quantiles in bounded memory: histograms of the leading bits narrow down on the wanted ranks."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trueup.arrays.array import Array, Tile
from trueup.arrays.scans.threads import share_out
from trueup.arrays.scans.tiling import runs

_DIGIT = 16  # bits settled by one pass
_KEPT = 2**21  # values that may be held at once
_TILES_AT_ONCE = 32


def quantile(sizes: Array, share: float) -> float:
    """The linearly interpolated quantile of float64 values that are not negative."""
    position = share * (sizes.size - 1)
    below = math.floor(position)
    low, high = _neighbours(sizes, below)
    if high is None and position > below:
        high = _neighbours(sizes, below + 1)[0]
    return low if high is None or position == below else low + (high - low) * (position - below)


def _neighbours(sizes: Array, rank: int) -> tuple[float, float | None]:
    """The value of this rank, and of the next if it was seen on the way."""
    tiles = runs(sizes.size)
    prefix, open_bits, left = 0, 64, sizes.size

    def matching(tile: Tile) -> NDArray[Any]:
        bits = sizes.read(tile)[0].view(np.int64)
        return bits if open_bits == 64 else bits[bits >> open_bits == prefix]

    def histogram(tile: Tile) -> NDArray[Any]:
        return np.bincount(matching(tile) >> (open_bits - _DIGIT) & (2**_DIGIT - 1), minlength=2**_DIGIT)

    while left > _KEPT and open_bits:
        counts = np.zeros(2**_DIGIT, np.int64)
        for start in range(0, len(tiles), _TILES_AT_ONCE):
            counts += sum(share_out(histogram, tiles[start : start + _TILES_AT_ONCE]))
        digit = int(np.searchsorted(np.cumsum(counts), rank, side="right"))
        rank -= int(counts[:digit].sum())
        prefix, open_bits, left = prefix << _DIGIT | digit, open_bits - _DIGIT, int(counts[digit])
    if left > _KEPT:  # all the same value
        value = float(np.int64(prefix).view(np.float64))
        return value, value if rank + 1 < left else None
    kept = np.sort(np.concatenate(share_out(matching, tiles))).view(np.float64)
    return float(kept[rank]), float(kept[rank + 1]) if rank + 1 < left else None
