"""A scan over a whole array: its tiles shared among threads, and the worst of them revisited on demand."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from trueup.arrays.array import Array, Tile
from trueup.arrays.scans import elementwise
from trueup.arrays.scans.measures import Measure
from trueup.arrays.scans.operands import TILE, operand, scratch, spares, working_types
from trueup.arrays.scans.threads import share_out

Found = TypeVar("Found", bound=tuple[Any, ...])
Positions = NDArray[np.intp]

# Scans a tile: returns its sums (the bad count first), maxima, peak score and that score's offset. With
# the flag set it fills the buffer with every element's score instead.
TileScan = Callable[[Tile, NDArray[np.float32], bool], Any]

_SCORE = np.dtype(np.float32)
_GROUP = 256


class Sweep(Generic[Found]):
    """The totals of a scan, and where its errors lie. Tiles are fixed, so threads cannot change a result."""

    __slots__ = ("_found", "_record", "_relocate", "_scan", "_tiles", "peak", "totals")

    def __init__(
        self,
        scan: TileScan,
        tiles: Sequence[Tile],
        record: Callable[..., Found],
        relocate: Callable[[Any], Any] | None = None,
    ) -> None:
        self._scan, self._tiles, self._record, self._relocate = scan, tiles, record, relocate
        if len(tiles) == 1:
            self._found = [scan(tiles[0], scratch("scores", _SCORE), False)]
            sums, maxima, self.peak, _ = self._found[0]
        else:
            self._found = share_out(lambda tile: scan(tile, scratch("scores", _SCORE), False), tiles)
            tile_sums, tile_maxima, peaks, _ = zip(*self._found, strict=True)
            sums = tuple(map(sum, zip(*tile_sums, strict=True)))
            maxima = tuple(map(max, zip(*tile_maxima, strict=True)))
            self.peak = max(peaks)
        self.totals: Found = record(*sums, *maxima)

    def worst(self, count: int, above: float = 0.0) -> list[tuple[float, int]]:
        """The highest scores over `above`, with their positions. Ties go to the earlier position."""
        ranked = sorted(zip(self._found, self._tiles, strict=True), key=lambda pair: -pair[0][2])
        best: list[tuple[float, int]] = []
        for (_, _, peak, offset), tile in ranked[:count]:
            if peak <= (best[-1][0] if len(best) == count else above):
                break
            if count == 1:
                best = [(peak, int(self.position(tile, offset)))]
            else:
                scores = self.scores(tile)
                offsets = _highest(scores, count)
                offsets = offsets[scores[offsets] > above]
                best += zip(scores[offsets].tolist(), self.position(tile, offsets).tolist(), strict=True)
                best = sorted(best, key=lambda pair: (-pair[0], pair[1]))[:count]
        return best

    def scores(self, tile: Tile) -> NDArray[np.float32]:
        """One tile's scores, valid until this thread scans again."""
        scores = scratch("scores", _SCORE)
        self._scan(tile, scores, True)
        return scores[: tile.rows * tile.columns]

    def around_largest(self, field: Callable[[Found], float]) -> Positions:
        """The positions in the first tile where a maximum was reached."""
        values = [field(self._record(*sums, *maxima)) for sums, maxima, _, _ in self._found]
        tile = self._tiles[values.index(max(values))]
        return np.asarray(self.position(tile, np.arange(tile.rows * tile.columns)))

    def bad_tiles(self) -> "BadTiles":
        rows = [
            (*tile, sums[0], offset)
            for tile, (sums, _, peak, offset) in zip(self._tiles, self._found, strict=True)
            if peak > 1
        ]
        *tiles, counts, offsets = np.array(rows, np.intp).reshape(-1, 6).T
        return BadTiles(Tile(*tiles), counts, offsets)

    def position(self, tile: Tile, offsets: Any) -> Any:
        positions = tile.positions(offsets)
        return self._relocate(positions) if self._relocate else positions


class BadTiles(NamedTuple):
    tiles: Any  # one `Tile` whose fields are arrays
    counts: Positions
    worst_offsets: Positions


def runs(size: int) -> list[Tile]:
    """Tiles that cut an array, taken as one row, into equal pieces."""
    return [Tile(start, 1, length, length) for start, length in pieces(size, TILE)]


def pieces(size: int, most: int) -> list[tuple[int, int]]:
    """The start and length of each of the fewest near-equal pieces of at most `most`."""
    if size <= most:
        return [(0, size)]
    count = -(-size // most)
    edges = [size * piece // count for piece in range(count + 1)]
    return [(start, stop - start) for start, stop in pairwise(edges)]


def sweep(
    reference: Array,
    candidate: Array,
    measure: Measure,
    *,
    overflow: float = math.inf,
    nans_match: bool = True,
    infinities_match: bool = True,
) -> Sweep[elementwise.Totals]:
    """Apply a measure to every pair of elements of two arrays of one shape."""
    relocate = None
    if reference.size > TILE:
        reference, candidate, relocate = _in_memory_order(reference, candidate)
    reference_type, candidate_type = working_types(reference.dtype, candidate.dtype)

    def scan(tile: Tile, scores: NDArray[np.float32], every_score: bool) -> Any:
        r = operand(reference, tile, reference_type, "reference")[0]
        c = operand(candidate, tile, candidate_type, "candidate")[0]
        if every_score:
            return elementwise.score(r, c, measure, overflow, nans_match, infinities_match, scores)
        return elementwise.scan(r, c, measure, overflow, nans_match, infinities_match, *spares(r, c), scores)

    return Sweep(scan, runs(reference.size), elementwise.Totals, relocate)


def _in_memory_order(reference: Array, candidate: Array) -> tuple[Array, Array, Callable[[Any], Any] | None]:
    """Both arrays with their axes in the order of the reference's memory, and the way back for positions."""
    if {type(reference), type(candidate)} != {Array}:
        return reference, candidate, None
    if reference.data.flags.c_contiguous or candidate.data.flags.c_contiguous:
        return reference, candidate, None
    order = np.argsort([-abs(stride) for stride in reference.data.strides], kind="stable")
    first, second = (Array(side.data.transpose(order), side.dtype) for side in (reference, candidate))

    def relocate(positions: Any) -> Any:
        index = np.unravel_index(positions, first.shape)
        return np.ravel_multi_index([index[axis] for axis in np.argsort(order)], reference.shape)

    return first, second, relocate


def _highest(scores: NDArray[np.float32], count: int) -> Positions:
    """The offsets of the highest scores. They lie in the groups with the highest peaks."""
    peaks = np.maximum.reduceat(scores, np.arange(0, len(scores), _GROUP))
    groups = np.sort(np.argsort(-peaks, kind="stable")[:count])
    offsets = (groups[:, None] * _GROUP + np.arange(_GROUP)).ravel()
    offsets = offsets[offsets < len(scores)]
    return offsets[np.argsort(-scores[offsets], kind="stable")[:count]]
