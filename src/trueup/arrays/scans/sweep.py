"""A scan over a whole array: its tiles shared among threads, and the worst of them revisited on demand."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from trueup.arrays.array import Array, Tile
from trueup.arrays.dtypes import DType
from trueup.arrays.scans.operands import Workspace, in_place, operand, workspace
from trueup.arrays.scans.threads import free_threads, share_out

Found = TypeVar("Found", bound=tuple[Any, ...])
Positions = NDArray[np.intp]

_GROUP = 256
_MOST_TILES_A_CALL = 16  # each call takes the GIL, and threads that meet there lose as much as a tile costs


class Loop(NamedTuple):
    """A kernel, and the layout of the row that it writes for each tile.

    `run(r, r_pitch, c, c_pitch, tile, count, workspace, settings, rows, every_score)` scans `count`
    elements, in tiles like `tile`.

    A row holds the record's counts (the bad one first), sums and maxima; then the peak score
    and its offset. With `every_score`, the workspace is given the score of each element instead.
    """

    run: Callable[..., None]
    record: Any
    counts: int
    sums: int


class BadTiles(NamedTuple):
    tiles: Any  # one `Tile` whose fields are arrays
    counts: Positions
    worst_offsets: Positions


class Sweep(Generic[Found]):
    """The totals of a scan, and where its errors lie."""

    __slots__ = (
        "_loop",
        "_peak_at",
        "_relocate",
        "_rows",
        "_settings",
        "_sides",
        "_tiles",
        "_working",
        "peak",
        "totals",
    )

    def __init__(
        self,
        loop: Loop,
        settings: tuple[Any, ...],
        sides: tuple[Array, Array],
        working: tuple[DType, DType],
        tiles: Sequence[Tile],
        relocate: Callable[[Any], Any] | None = None,
    ) -> None:
        self._loop, self._settings, self._sides, self._working = loop, settings, sides, working
        self._tiles, self._relocate = tiles, relocate
        self._rows = rows = np.empty((len(tiles), len(loop.record._fields) + 2))
        if len(tiles) == 1:
            self._scan(tiles[0], tiles[0], rows, False)
            top, fields = 0, rows.tolist()[0]
        else:
            self._scan_all()
            *columns, peaks, offsets = rows.T.tolist()
            top, summed = peaks.index(max(peaks)), loop.counts + loop.sums
            fields = [*map(sum, columns[:summed]), *map(max, columns[summed:]), peaks[top], offsets[top]]
        self._peak_at = tiles[top], int(fields.pop())
        self.peak: float = fields.pop()
        fields[: loop.counts] = map(int, fields[: loop.counts])
        self.totals: Found = tuple.__new__(loop.record, fields)

    def worst(self, count: int, above: float = 0.0) -> list[tuple[float, int]]:
        """The highest scores over `above`, with their positions. Ties go to the earlier position."""
        if count == 1:
            return [(self.peak, int(self.position(*self._peak_at)))] if self.peak > above else []
        best: list[tuple[float, int]] = []
        for at in np.argsort(-self._rows[:, -2], kind="stable")[:count].tolist():
            bad, peak, offset = self._rows[at, [0, -2, -1]].tolist()
            if peak <= (best[-1][0] if len(best) == count else above):
                break
            if bad == 1 and above >= 1:
                best.append((peak, int(self.position(self._tiles[at], int(offset)))))
            else:
                scores = self.scores(self._tiles[at])
                offsets = _highest(scores, count)
                offsets = offsets[scores[offsets] > above]
                best += zip(
                    scores[offsets].tolist(), self.position(self._tiles[at], offsets).tolist(), strict=True
                )
            best = sorted(best, key=lambda pair: (-pair[0], pair[1]))[:count]
        return best

    def scores(self, tile: Tile) -> NDArray[np.float32]:
        """One tile's scores, valid until this thread scans again."""
        return self._scan(tile, tile, np.empty_like(self._rows[:1]), True).scores[: tile.rows * tile.columns]

    def around_largest(self, field: str) -> Positions:
        """The positions in the first tile where a maximum was reached."""
        tile = self._tiles[int(self._rows[:, self._loop.record._fields.index(field)].argmax())]
        return np.asarray(self.position(tile, np.arange(tile.rows * tile.columns)))

    def bad_tiles(self) -> BadTiles:
        bad = np.flatnonzero(self._rows[:, -2] > 1)
        tiles = np.fromiter(chain.from_iterable(self._tiles), np.intp).reshape(-1, 4)[bad]
        return BadTiles(
            Tile(*tiles.T), self._rows[bad, 0].astype(np.intp), self._rows[bad, -1].astype(np.intp)
        )

    def position(self, tile: Tile, offsets: Any) -> Any:
        positions = tile.positions(offsets)
        return self._relocate(positions) if self._relocate else positions

    def _scan_all(self) -> None:
        tiles, step = self._tiles, 1
        if tiles[0].columns == tiles[0].pitch and all(map(in_place, self._sides, self._working)):
            calls = 2 * free_threads() - 1
            step = min(_MOST_TILES_A_CALL, max(1, len(tiles) // calls))

        def scan_from(at: int) -> None:
            first, last = tiles[at], tiles[min(at + step, len(tiles)) - 1]
            length = last.start + last.span - first.start
            stretch = first if first is last else Tile(first.start, 1, length, length)
            self._scan(stretch, first, self._rows[at : at + step], False)

        share_out(scan_from, range(0, len(tiles), step))

    def _scan(self, stretch: Tile, tile: Tile, rows: NDArray[np.float64], every_score: bool) -> Workspace:
        space = workspace(self._working)
        r, r_pitch = operand(self._sides[0], stretch, self._working[0], space.reference)
        c, c_pitch = operand(self._sides[1], stretch, self._working[1], space.candidate)
        if stretch is not tile:
            r_pitch = c_pitch = tile.pitch
        count = stretch.rows * stretch.columns
        self._loop.run(r, r_pitch, c, c_pitch, tile, count, space, self._settings, rows, every_score)
        return space


def _highest(scores: NDArray[np.float32], count: int) -> Positions:
    """The offsets of the highest scores. They lie in the groups with the highest peaks."""
    peaks = np.maximum.reduceat(scores.view(np.int32), np.arange(0, len(scores), _GROUP))
    groups = np.sort(np.argsort(-peaks, kind="stable")[:count])
    offsets = (groups[:, None] * _GROUP + np.arange(_GROUP)).ravel()
    offsets = offsets[offsets < len(scores)]
    return offsets[np.argsort(-scores[offsets], kind="stable")[:count]]
