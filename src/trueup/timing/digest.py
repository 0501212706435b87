"""The statistics of every run of every measurement, computed in bulk."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from trueup.timing.measurement import Measurement, Run, Samples

Floats = NDArray[np.float64]
Records = NDArray[Any]

_QUANTILES = {"p10": 0.1, "q1": 0.25, "median": 0.5, "q3": 0.75, "p90": 0.9}
_FLUKES = 0.025  # the share of samples, at either end, that lowest, highest, first and last pass over
_STATED = ("count", "mean", "stddev", "q1", "median", "q3")
WAITING = ("least_waiting", "mean_waiting")
_FIELDS = ("count", "mean", "stddev", "lowest", "highest", "first", "last", *_QUANTILES, *WAITING)
_RECORD = np.dtype([(name, float) for name in _FIELDS])
_CHUNK = 1 << 16  # samples at a time, to stay in the cache


class Digest(Struct, frozen=True):
    """Records with the fields in `_FIELDS`. NaN stands for what is not known."""

    runs: Records  # a row for each measurement and a column for each run, padded with NaN
    pooled: Records  # a record for each measurement, over all its runs
    run_counts: NDArray[np.intp]

    def take(self, positions: Sequence[int]) -> "Digest":
        rows = np.array(positions, dtype=np.intp)
        return Digest(self.runs[rows], self.pooled[rows], self.run_counts[rows])

    @property
    def centre(self) -> Floats:
        return _centre(self.pooled)

    @property
    def run_centres(self) -> Floats:
        return _centre(self.runs)

    @property
    def average(self) -> Floats:
        return np.where(np.isnan(self.pooled["mean"]), self.pooled["median"], self.pooled["mean"])


def digest(measurements: Sequence[Measurement]) -> Digest:
    counts = np.array([len(measurement.runs) for measurement in measurements], dtype=np.intp)
    runs = _unknown((len(counts), counts.max(initial=1)))
    every_run = [run for measurement in measurements for run in measurement.runs]
    runs[np.arange(runs.shape[1]) < counts[:, None]] = _describe(every_run)
    pooled = runs[:, 0].copy()
    several = np.flatnonzero(counts > 1)
    pooled[several] = _describe([_joined(measurements[row].runs) for row in several.tolist()])
    for row in several[np.isnan(pooled["count"][several])]:
        pooled[row] = _pooled_summaries(runs[row, : counts[row]])
    return Digest(runs, pooled, counts)


def _centre(records: Records) -> Floats:
    return np.where(np.isnan(records["median"]), records["mean"], records["median"])


def _unknown(shape: tuple[int, ...]) -> Records:
    return np.full(shape, np.nan, _RECORD)


def _joined(runs: Sequence[Run]) -> Run:
    samples = [run.samples for run in runs]
    return Run(np.concatenate(samples)) if all(map(len, samples)) else Run()


def _pooled_summaries(runs: Records) -> Records:
    pooled = _unknown(())
    weights = np.nan_to_num(runs["count"], nan=1).clip(min=1)
    pooled["count"] = runs["count"].sum()
    pooled["mean"] = mean = np.average(runs["mean"], weights=weights)
    pooled["stddev"] = np.sqrt(np.average(runs["stddev"] ** 2 + (runs["mean"] - mean) ** 2, weights=weights))
    for name in _QUANTILES:
        pooled[name] = np.median(runs[name])
    return pooled


def _describe(runs: Sequence[Run]) -> Records:
    records = _unknown((len(runs),))
    sizes = np.array([len(run.samples) for run in runs], dtype=np.intp)
    for chunk in _chunks(sizes):
        records[chunk] = _of_samples([runs[index].samples for index in chunk.tolist()], sizes[chunk])
    stated = {index: run.stated for index, run in enumerate(runs) if run.stated and not len(run.samples)}
    for name in _STATED:
        records[name][list(stated)] = [getattr(summary, name) for summary in stated.values()]
    waiting = {index: run.waiting for index, run in enumerate(runs) if run.waiting}
    for position, name in enumerate(WAITING):
        records[name][list(waiting)] = [each[position] for each in waiting.values()]
    return records


def _chunks(sizes: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
    filled = np.flatnonzero(sizes)
    borders = np.flatnonzero(np.diff(np.cumsum(sizes[filled]) // _CHUNK)) + 1
    return filter(len, np.split(filled, borders))


def _of_samples(parts: Sequence[Samples], sizes: NDArray[np.intp]) -> Records:
    flat = np.concatenate(parts, dtype=float)
    ends = np.cumsum(sizes)
    starts = ends - sizes
    falls = np.append(flat[1:] < flat[:-1], False)
    falls[ends - 1] = False
    unsorted = np.logical_or.reduceat(falls, starts)
    records = _unknown(sizes.shape)
    flukes = (_FLUKES * (sizes - 1)).astype(np.intp)
    # Samples that came sorted have lost their order in time.
    records["first"] = np.where(unsorted, flat[starts + flukes], np.nan)
    records["last"] = np.where(unsorted, flat[ends - 1 - flukes], np.nan)
    for start, end in zip(starts[unsorted].tolist(), ends[unsorted].tolist(), strict=True):
        flat[start:end].sort()
    records["lowest"], records["highest"] = flat[starts + flukes], flat[ends - 1 - flukes]
    with np.errstate(all="ignore"):
        for name, share in _QUANTILES.items():
            steps, part = np.divmod(share * (sizes - 1), 1)
            below = starts + steps.astype(np.intp)
            records[name] = flat[below] + part * (flat[np.minimum(below + 1, ends - 1)] - flat[below])
        flat -= np.repeat(records["median"], sizes)  # so that equal samples have no spread at all
        excess = np.add.reduceat(flat, starts)
        records["count"] = sizes
        records["mean"] = records["median"] + excess / sizes
        squares = np.add.reduceat(np.square(flat, out=flat), starts) - excess * excess / sizes
        records["stddev"] = np.sqrt(squares.clip(min=0) / (sizes - 1))
    records["median"][~np.isfinite(records["mean"])] = np.nan  # a NaN spoils the order
    return records
