"""The rule of CCCL's `compare.py` and of `nvbench_compare`: a change of the mean above the smaller noise."""

from math import isnan, sqrt

from trueup.timing.digest import Digest
from trueup.timing.measurement import Measurement
from trueup.timing.outcome import Outcome
from trueup.timing.rules import Judgement, Pairs, changed

Figures = tuple[float, float]  # the mean, and the standard deviation as a share of it

_TOO_LITTLE = "not enough data: the noise is not known"


def judge(pairs: Pairs) -> list[Judgement]:
    sides = _of_samples(pairs.base_digest), _of_samples(pairs.new_digest)
    return list(map(_judgement, pairs.new, *sides))


def judge_stated(pairs: Pairs) -> list[Judgement]:
    """NVBench goes by the summaries in its files, and takes a noise of zero as unknown."""
    base = map(_stated, pairs.base, _of_samples(pairs.base_digest))
    new = map(_stated, pairs.new, _of_samples(pairs.new_digest))
    return list(map(_judgement, pairs.new, base, new))


def _of_samples(digest: Digest) -> list[Figures]:
    columns = digest.average.tolist(), digest.pooled["stddev"].tolist(), digest.pooled["count"].tolist()
    return [
        (mean, stddev * (sqrt(1 - 1 / count) if count >= 1 else 1) / abs(mean or 1))  # CCCL divides by n
        for mean, stddev, count in zip(*columns, strict=True)
    ]


def _stated(measurement: Measurement, computed: Figures) -> Figures:
    stated = measurement.runs[0].stated if len(measurement.runs) == 1 else None
    mean, noise = (stated.mean, stated.stddev / stated.mean) if stated and stated.mean > 0 else computed
    return mean, noise or float("nan")


def _judgement(measurement: Measurement, base: Figures, new: Figures) -> Judgement:
    noise = 0.0 if measurement.metric.exact else min(base[1], new[1])
    if not measurement.metric.exact and (isnan(base[1]) or isnan(new[1])):
        return Judgement(Outcome.INCONCLUSIVE, base[0], new[0], "mean", note=_TOO_LITTLE)
    same = abs(new[0] - base[0]) <= noise * abs(base[0])
    return Judgement(
        Outcome.SAME if same else changed(measurement, new[0] > base[0]), base[0], new[0], "mean"
    )
