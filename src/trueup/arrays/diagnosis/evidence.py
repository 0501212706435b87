"""A bounded sample of a failure: some bad elements, and some from anywhere."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trueup.arrays.array import Array, Shape, Tile
from trueup.arrays.scans.sweep import Positions, Sweep
from trueup.arrays.standards.base import Sides, Verdict

_VISITS = 4  # tiles that are scanned again, besides the first and the last bad one
_BAD_SAMPLE = 2048
_MAP_SAMPLE = 12288
_VALUE_SAMPLE = 256
_ANYWHERE = 1024
_BORROWED = 16


class Values(NamedTuple):
    positions: Positions
    reference: NDArray[Any]
    candidate: NDArray[Any]

    @property
    def error(self) -> NDArray[Any]:
        return np.asarray(self.candidate - self.reference)

    def finite(self) -> "Values":
        kept = np.isfinite(self.reference) & np.isfinite(self.candidate)
        return Values(*(field[kept] for field in self))


class Spots(NamedTuple):
    """Positions, and how many bad elements each stands for."""

    positions: Positions
    weights: NDArray[np.float64]


@dataclass(frozen=True)
class Evidence:
    reference: Array
    candidate: Array
    bad_count: int
    seen: Positions  # distinct bad positions, in order, with the first and the last
    spots: Spots  # an estimate for the whole array, fit only for drawing

    @property
    def shape(self) -> Shape:
        return self.candidate.shape

    @cached_property
    def anywhere(self) -> Values:
        size = self.candidate.size
        everything = size <= _ANYWHERE
        return self._values(np.arange(size) if everything else _random(size, _ANYWHERE))

    @cached_property
    def bad(self) -> Values:
        """Bad elements; or, where the fault is in the whole and not in any element, those that differ."""
        if len(self.seen):
            many = len(self.seen) > _VALUE_SAMPLE
            return self._values(self.seen[_random(len(self.seen), _VALUE_SAMPLE)] if many else self.seen)
        differ = np.flatnonzero(self.anywhere.error)[:_VALUE_SAMPLE]
        return Values(*(field[differ] for field in self.anywhere))

    def _values(self, positions: Positions) -> Values:
        return Values(positions, wide(self.reference, positions), wide(self.candidate, positions))


def wide(array: Array, positions: Positions) -> NDArray[Any]:
    return array.take(positions).astype(array.dtype.widest.storage)


def gather(sides: Sides, verdict: Verdict) -> Evidence:
    assert verdict.sweep is not None
    seen, spots = _bad_positions(verdict.sweep)
    count = verdict.sweep.totals.bad
    if verdict.judged:  # from components back to complex numbers
        seen, spots, count = distinct(seen // 2), Spots(spots.positions // 2, spots.weights), -(-count // 2)
    return Evidence(verdict.basis or sides.reference, sides.candidate, count, seen, spots)


def _bad_positions(found: Sweep[Any]) -> tuple[Positions, Spots]:
    tiles, counts, worst = found.bad_tiles()
    positions = [found.position(tiles, worst)]
    several = np.flatnonzero(counts > 1)
    if not len(several):
        return np.sort(positions[0]), Spots(positions[0], counts.astype(np.float64))
    spread = np.searchsorted(
        np.cumsum(counts[several]), (np.arange(_VISITS) + 0.5) / _VISITS * counts[several].sum()
    )
    visited = several if len(several) <= _VISITS + 2 else distinct(several[[0, *spread, -1]])
    weights, patterns = [], []
    most = (_MAP_SAMPLE if len(visited) == len(several) else _BAD_SAMPLE) // len(visited)
    for at in visited:
        tile = Tile(*(int(field[at]) for field in tiles))
        offsets = _bad_offsets(found, tile, int(counts[at]), most)
        positions.append(found.position(tile, offsets))
        weights.append(np.full(len(offsets), counts[at] / max(len(offsets), 1)))
        patterns.append(np.resize(offsets[::-1], _BORROWED))

    # An unvisited tile is drawn like the nearest visited one, if about as many of its elements are bad.
    others = np.setdiff1d(np.arange(len(counts)), visited, assume_unique=True)
    nearest = np.abs(others[:, None] - visited).argmin(axis=1)
    alike = np.abs(counts[others] - counts[visited[nearest]]) < counts[others] / 2
    offsets = np.where(alike[:, None], np.array(patterns)[nearest], worst[others, None])
    unvisited = Tile(*(field[others, None] for field in tiles))
    borrowed = found.position(unvisited, np.minimum(offsets, unvisited.rows * unvisited.columns - 1)).ravel()
    weights.append(np.repeat(counts[others] / _BORROWED, _BORROWED))
    spots = Spots(np.concatenate([*positions[1:], borrowed]), np.concatenate(weights))
    kept = [positions[0], *(sample[: _BAD_SAMPLE // len(visited)] for sample in positions[1:])]
    return distinct(np.concatenate(kept)), spots


def _bad_offsets(found: Sweep[Any], tile: Tile, count: int, most: int) -> Positions:
    """All of a tile's bad elements or a sample: the first, the last, and then others in random order."""
    inner = _random(count, most) if count > most else 1 + np.argsort(_FRACTIONS[: count - 2])
    chosen = np.concatenate([[0, count - 1], inner])
    return chosen if count == tile.rows * tile.columns else np.flatnonzero(found.scores(tile) > 1)[chosen]


def distinct(values: NDArray[Any]) -> NDArray[Any]:
    """As `np.unique`, which hashes and takes ten times as long."""
    ordered = np.sort(values)
    first = np.ones(len(ordered), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return ordered[first]


_FRACTIONS = np.random.default_rng(0).random(_MAP_SAMPLE)


def _random(below: int, count: int) -> Positions:
    return (_FRACTIONS[:count] * below).astype(np.intp)
