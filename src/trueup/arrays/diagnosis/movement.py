"""Right values in wrong places."""

from collections.abc import Iterator
from itertools import islice, permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trueup.arrays.array import Array, Shape
from trueup.arrays.diagnosis.evidence import Evidence, Values, distinct, wide
from trueup.arrays.records import Diagnosis
from trueup.arrays.scans.sweep import Positions

_FEWEST = 6
_PROBES = 8  # elements on which each guess is tried first
_MOST_AXES = 5
_REACH = 64
_SHIFTS = np.array([sign * size for size in (*range(1, _REACH + 1), 128, 256, 512, 1024) for sign in (1, -1)])


def moved(evidence: Evidence) -> Diagnosis | None:
    bad = evidence.bad.finite()
    if len(distinct(bad.candidate)) < 2 or len(bad.positions) < _FEWEST:
        return None
    probes = Values(*(field[:: max(1, len(field) // _PROBES)][:_PROBES] for field in bad))
    return _permuted(evidence, probes, bad) or _shifted(evidence, probes, bad)


def other_shape(reference: Array, candidate: Array) -> Diagnosis | None:
    if reference.size != candidate.size or reference.size < 2:
        return None
    positions = distinct(np.random.default_rng(0).integers(candidate.size, size=256))
    values = wide(candidate, positions)

    def holds(sources: Positions) -> bool:
        expected = wide(reference, sources)
        return bool(np.mean(np.abs(values - expected) <= 0.02 * np.std(expected)) >= 0.95)

    if holds(positions):
        return Diagnosis("reshaped", "the values match in row-major order; only the shape differs")
    for order in _orders(reference.shape):
        if _reordered(reference.shape, order) == candidate.shape and holds(
            _sources(positions, reference.shape, order)
        ):
            return _permutation(order, "")
    return None


def _permuted(evidence: Evidence, probes: Values, bad: Values) -> Diagnosis | None:
    shape = evidence.shape
    for order in _orders(shape):
        turned, back = _reordered(shape, order), tuple(np.argsort(order))
        # Either the writer or the reader used the other layout; for equal lengths the two are the same.
        for source_shape, source_order in ((shape, order), (turned, back))[: 1 if turned == shape else 2]:
            if all(
                _agreement(evidence.reference, _sources(sample.positions, source_shape, source_order), sample)
                >= least
                for sample, least in ((probes, 0.7), (bad, 0.9))
            ):
                return _permutation(order, "" if turned == shape else ", within the same shape")
    return None


def _shifted(evidence: Evidence, probes: Values, bad: Values) -> Diagnosis | None:
    for axis, length, stride in _lines(evidence.shape):
        along = f" along axis {axis}" if axis is not None and len(evidence.shape) > 1 else ""
        shifts = _SHIFTS[np.abs(_SHIFTS) <= length // 2]
        tried = _agreement(
            evidence.reference, _rolled(probes.positions, shifts[:, None], length, stride), probes
        )
        # In smooth data several shifts come close, so ask more elements about each.
        for shift in shifts[np.argsort(-tried, kind="stable")[:3]] if tried.max() >= 0.5 else ():
            inside = (bad.positions // stride % length - shift) // length == 0  # the edge may hold anything
            sample = Values(*(field[inside] for field in bad))
            sources = _rolled(sample.positions, shift, length, stride)
            if (
                inside.sum() >= max(_FEWEST, len(inside) / 3)
                and _agreement(evidence.reference, sources, sample) >= 0.9
            ):
                return Diagnosis(
                    "shifted", f"the values are shifted by {shift:+d}{along}: look for an index off by that"
                )
        mirrored = bad.positions + (length - 1 - 2 * (bad.positions // stride % length)) * stride
        if _agreement(evidence.reference, mirrored, bad) >= 0.9:
            return Diagnosis("reversed", f"the values are in reverse order{along}")
    return None


def _agreement(reference: Array, sources: Positions, sample: Values) -> NDArray[Any]:
    """The share of the sample that the reference's values at `sources` explain."""
    left = np.abs(wide(reference, sources) - sample.candidate)
    return np.asarray(np.mean(left <= 0.05 * np.abs(sample.error), axis=-1))


def _rolled(positions: Positions, shift: Any, length: int, stride: int) -> Positions:
    index = positions // stride % length
    return np.asarray(positions + ((index - shift) % length - index) * stride)


def _lines(shape: Shape) -> Iterator[tuple[int | None, int, int]]:
    """Each axis with its length and stride, last first; then the whole array as one line."""
    stride = 1
    for axis in reversed(range(len(shape))):
        if shape[axis] > 1:
            yield axis, shape[axis], stride
        stride *= shape[axis]
    if stride > max(shape):
        yield None, stride, 1


def _orders(shape: Shape) -> Iterator[tuple[int, ...]]:
    """The other orders of the axes, fewest moved first."""
    if len(shape) > _MOST_AXES:
        return iter(())
    moves = sorted(
        permutations(range(len(shape))), key=lambda order: sum(map(int.__ne__, order, range(len(order))))
    )
    return islice(moves, 1, None)


def _reordered(shape: Shape, order: tuple[int, ...]) -> Shape:
    return tuple(shape[axis] for axis in order)


def _sources(positions: Positions, shape: Shape, order: tuple[int, ...]) -> Positions:
    """Where the elements of `array.transpose(order)` lie in `array`."""
    index = np.unravel_index(positions, _reordered(shape, order))
    return np.asarray(np.ravel_multi_index([index[order.index(axis)] for axis in range(len(shape))], shape))


def _permutation(order: tuple[int, ...], remark: str) -> Diagnosis:
    swapped = [axis for axis, source in enumerate(order) if axis != source]
    if len(swapped) == 2:
        return Diagnosis(
            "transposed", f"the values are transposed: axes {swapped[0]} and {swapped[1]} swapped{remark}"
        )
    return Diagnosis("axes_permuted", f"the axes are permuted, in the order {list(order)}{remark}")
