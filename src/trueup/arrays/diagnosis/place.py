"""Where the bad elements lie."""

import math
from typing import NamedTuple

import numpy as np

from trueup.arrays.diagnosis.evidence import Evidence, distinct
from trueup.arrays.records import Diagnosis
from trueup.arrays.scans.sweep import Positions

_CHANCE = 1e-3  # a pattern that scattered errors would show more often than this is not named
_FEWEST = 3


class _Axis(NamedTuple):
    number: int
    length: int
    unit: str  # what one index along it is called
    used: Positions  # the distinct indices of bad elements, in order

    @property
    def extent(self) -> int:
        return int(self.used[-1] - self.used[0]) + 1

    def is_narrow(self, points: int) -> bool:
        share = self.extent / self.length
        return share <= 0.5 and min(points, self.length / self.extent) * share ** (points - 1) < _CHANCE


def locate(evidence: Evidence) -> list[Diagnosis]:
    seen, size = evidence.seen, evidence.candidate.size
    if len(seen) < _FEWEST or evidence.bad_count > 0.6 * size:
        return []
    indices = np.unravel_index(seen, evidence.shape)
    axes = [
        _Axis(number, length, _unit(number, len(evidence.shape)), distinct(indices[number]))
        for number, length in enumerate(evidence.shape)
        if length > 1
    ]
    narrow = [axis for axis in axes if axis.is_narrow(len(seen))]
    tail = size - int(seen[0])
    if seen[-1] == size - 1 and evidence.bad_count == tail and tail % axes[-1].length and len(narrow) != 1:
        return [Diagnosis("last_elements", f"only the last {tail:,} elements in row-major order are wrong")]
    if len(narrow) == 1:
        return [_band(narrow[0], evidence.bad_count * narrow[0].length / size / narrow[0].extent)]
    if narrow:
        return [_box(narrow, evidence.shape)]
    return (
        _regular(axes, evidence)
        or _edges(axes, indices)
        or _few_lines(axes, evidence)
        or _scattered(axes, evidence)
    )


def _unit(number: int, rank: int) -> str:
    if rank == 1:
        return "element"
    return {rank - 1: "column", rank - 2: "row"}.get(number, "channel" if number else "batch")


def _plural(unit: str) -> str:
    return "batches" if unit == "batch" else f"{unit}s"


def _band(axis: _Axis, density: float) -> Diagnosis:
    first, last, units = int(axis.used[0]), int(axis.used[-1]), _plural(axis.unit)
    at_end = last >= axis.length - 1 - (axis.extent // 8 if density < 0.9 else 0)
    if at_end and axis.unit not in ("batch", "channel"):
        count = axis.length - first
        named = axis.unit if count == 1 else f"{count:,} {units}"
        return Diagnosis(
            f"last_{units}",
            f"the errors lie in the last {named} (axis {axis.number}, from {first:,}): "
            "look at the bounds check or the remainder loop",
        )
    if first == last:
        return Diagnosis(
            axis.unit, f"the errors lie in one {axis.unit}: index {first:,} of axis {axis.number}"
        )
    kind = "tile" if axis.unit == "element" else units
    return Diagnosis(kind, f"the errors lie in {units} {first:,} to {last:,} (axis {axis.number})")


def _box(narrow: list[_Axis], shape: tuple[int, ...]) -> Diagnosis:
    spans = [":"] * len(shape)
    for axis in narrow:
        spans[axis.number] = f"{axis.used[0]}" if axis.extent == 1 else f"{axis.used[0]}:{axis.used[-1] + 1}"
    if all(axis.unit in ("batch", "channel") and axis.extent == 1 for axis in narrow):
        return Diagnosis("channel", f"the errors lie in one channel of one batch: [{', '.join(spans)}]")
    return Diagnosis("tile", f"the errors lie in one tile: [{', '.join(spans)}]")


def _regular(axes: list[_Axis], evidence: Evidence) -> list[Diagnosis]:
    flat = _Axis(-1, evidence.candidate.size, "element", evidence.seen)
    for axis in (*reversed(axes), flat):
        step = int(np.gcd.reduce(np.diff(axis.used))) if len(axis.used) > 1 else 1
        covers = len(axis.used) >= min(axis.length // step, 8) if step > 1 else False
        if covers and len(axis.used) > 1 and (1 - len(evidence.seen)) * math.log(step) < math.log(_CHANCE):
            along = f" along axis {axis.number}" if axis is not flat and len(axes) > 1 else ""
            message = f"one {axis.unit} in every {step:,} is wrong{along}, from index {int(axis.used[0]):,}"
            return [Diagnosis("stride", f"{message}: look at a stride or a vector lane")]
    return []


def _edges(axes: list[_Axis], indices: tuple[Positions, ...]) -> list[Diagnosis]:
    """The last rows and the last columns together."""
    if len(axes) < 2:
        return []
    row_axis, column_axis = axes[-2:]
    rows, columns = indices[row_axis.number], indices[column_axis.number]
    upper, left = rows < row_axis.length / 2, columns < column_axis.length / 2
    if min(upper.sum(), left.sum()) < 8:
        return []
    edges = (
        row_axis._replace(used=distinct(rows[left])),
        column_axis._replace(used=distinct(columns[upper])),
    )
    if ((rows < edges[0].used[0]) & (columns < edges[1].used[0])).any():
        return []
    if all(edge.used[-1] == edge.length - 1 and edge.extent <= edge.length / 3 for edge in edges):
        return [_band(edge, 1.0) for edge in edges]
    return []


def _few_lines(axes: list[_Axis], evidence: Evidence) -> list[Diagnosis]:
    for axis in axes if len(axes) > 1 else ():
        count, line = len(axis.used), evidence.candidate.size // axis.length
        if count <= min(8, axis.length // 4) and count * line / 2 <= evidence.bad_count <= count * line:
            listed = ", ".join(map(str, axis.used))
            message = f"the errors lie in {count} {_plural(axis.unit)} (axis {axis.number}): {listed}"
            return [Diagnosis(_plural(axis.unit), message)]
    return []


def _scattered(axes: list[_Axis], evidence: Evidence) -> list[Diagnosis]:
    seen, share = evidence.seen, evidence.bad_count / evidence.candidate.size
    if len(seen) < 5 or share > 0.1 or np.mean(np.diff(seen) == 1) > 0.1 + share:
        return []
    typical, bad = (np.abs(sample.finite().error) for sample in (evidence.anywhere, evidence.bad))
    if len(bad) and len(typical) and np.median(typical) > 0.05 * np.median(bad):  # only the tail of a noise
        return []
    last = axes[-1]
    by_chance = last.length * -math.expm1(-len(seen) / last.length)
    if len(last.used) < 0.6 * by_chance:
        return []
    return [
        Diagnosis("scattered", "the errors are scattered, with no pattern: look for a race or a rare branch")
    ]
