"""S(t), ES(t) and the aggregate. Each is the exponential of a mean, over samples, of one term a sample."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from trueup.scores.ladder import LEVELS, check_level, rung
from trueup.scores.policy import Interpretation, Policy
from trueup.scores.samples import Sample

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_LOG_OF_ZERO = -1e15  # any mean that holds it still gives 0, and unlike -inf it can be multiplied by 0


class Parameters(Struct, frozen=True):
    """The closed form: alpha^lambda * beta^(lambda*eta*p) * gamma^(1-lambda)."""

    alpha: float  # geometric mean speed-up of the samples that pass
    beta: float  # the same, of those that are slower
    lambda_: float = field(name="lambda")  # the share that pass
    eta: float  # the share of those that are slower
    gamma: float  # what the average failure scores
    pi: dict[str, float]  # the share of each class among the failures

    def score(self, p: float) -> float:
        passing = self.alpha**self.lambda_ * self.beta ** (self.lambda_ * self.eta * p)
        return float(passing * self.gamma ** (1 - self.lambda_))


class Curves:
    """A suite as arrays: a row for each of the ladder's levels, a column for each sample."""

    def __init__(self, samples: Sequence[Sample], policy: Policy) -> None:
        self.samples, self.policy = samples, policy
        self.names = [sample.name for sample in samples]
        self.right = np.array([sample.right for sample in samples])
        self.speedups = np.array([sample.speedup for sample in samples], float)  # NaN where there is none
        scored = [each.scoring_speedup or 1.0 if each.speedup is None else each.speedup for each in samples]
        with np.errstate(divide="ignore"):
            self._logs: Floats = np.maximum(np.log(scored), _LOG_OF_ZERO)
        ladders = np.array([sample.passes for sample in samples], np.uint16)
        self._passes: Flags = ladders & np.array([[rung(t)] for t in LEVELS], np.uint16) != 0
        kinds: dict[str, int] = {}
        self._failures = np.array([kinds.setdefault(sample.failure, len(kinds)) for sample in samples])
        self._kinds = list(kinds)

    def passing(self, t: int) -> Flags:
        row: Flags = self._passes[LEVELS.index(t)]
        return row

    @cached_property
    def s_terms(self) -> Floats:
        rewards = np.where(self._logs < 0, self._logs * (self.policy.p + 1), self._logs)
        return np.where(self._passes, rewards, math.log(self.policy.b))

    @cached_property
    def es_terms(self) -> Floats:
        return self.es_terms_under(self.policy.interpretation)

    def es_terms_under(self, interpretation: Interpretation) -> Floats:
        terms = self.s_terms.copy()
        for t in range(1, LEVELS.stop):
            excused = ~self.passing(1) & self._forgiven(interpretation, t)
            terms[LEVELS.index(t)] = np.where(excused, 0.0, self.s_terms[LEVELS.index(1)])
        return terms

    @cached_property
    def aggregate_terms(self) -> Floats:
        weights = np.array([self.policy.weights.get(t, 0.0) for t in LEVELS])
        terms: Floats = np.einsum("t,ts->s", weights / weights.sum(), self.es_terms)
        return terms

    @property
    def aggregate(self) -> float:
        return math.exp(self.aggregate_terms.mean())

    def parameters(self, t: int, curve: str) -> Parameters:
        interpretation, forgiving = self.policy.interpretation, curve == "ES" and t >= 1
        passing = self.passing(1 if forgiving else t)
        logs = self._logs[passing]
        slower = logs[logs < 0]
        counts = np.bincount(self._failures[~passing], minlength=len(self._kinds))
        failures = {kind: int(count) for kind, count in zip(self._kinds, counts, strict=True) if count}
        failed = max(sum(failures.values()), 1)
        classes: Counter[str] = Counter()
        for kind, count in failures.items():
            classes[interpretation.class_of(kind)] += count
        unforgiven = sum(count for kind, count in failures.items() if not interpretation.forgives(kind, t))
        return Parameters(
            alpha=math.exp(logs.mean()) if logs.size else 1.0,
            beta=math.exp(slower.mean()) if slower.size else 1.0,
            lambda_=logs.size / passing.size,
            eta=slower.size / max(logs.size, 1),
            gamma=self.policy.b ** (unforgiven / failed if forgiving else 1),
            pi={name: count / failed for name, count in sorted(classes.items())},
        )

    def failing(self, t: int, curve: str) -> list[Sample]:
        """The samples that are held against the suite at t, by name."""
        check_level(t)
        listed = ~self.passing(t)
        if curve == "ES" and t >= 1:
            listed = np.where(self.passing(1), listed, ~self._forgiven(self.policy.interpretation, t))
        return sorted(
            (self.samples[row] for row in np.flatnonzero(listed).tolist()), key=lambda sample: sample.name
        )

    def _forgiven(self, interpretation: Interpretation, t: int) -> Flags:
        flags: Flags = np.array([interpretation.forgives(kind, t) for kind in self._kinds])[self._failures]
        return flags
