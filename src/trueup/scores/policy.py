"""The choices that a score depends on: p, b, what each positive t forgives, and the aggregate's weights."""

import math
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from trueup.errors import InputError, unknown
from trueup.scores.ladder import LEVELS, check_level

NEVER = "never"
FAILURES = (
    "accuracy",
    "shape_mismatch",
    "type_mismatch",
    "runtime_fail",
    "pass_miss",
    "compile_fail",
    "eager_fail",
)


class Interpretation(Struct, frozen=True):
    """What positive t means. A failure that is not listed is never forgiven."""

    name: str
    forgiven_from: dict[str, int]
    classes: dict[str, int]

    @property
    def levels(self) -> range:
        """Up to one level past the last that forgives something."""
        return range(LEVELS.start, min(max([3, *self.forgiven_from.values()]) + 2, LEVELS.stop))

    def forgives(self, failure: str, t: int) -> bool:
        return self.forgiven_from.get(failure, math.inf) <= t

    def class_of(self, failure: str) -> str:
        return str(self.classes.get(failure, NEVER))


def _by_failure(*values: int) -> dict[str, int]:
    return dict(zip(FAILURES, values, strict=False))


INTERPRETATIONS = {
    name: Interpretation(name, _by_failure(*forgiven_from), _by_failure(*classes))
    for name, forgiven_from, classes in (
        ("default", (1, 3, 3, 3, 3, 3), (1, 2, 2, 2, 2, 3)),
        ("mismatch_extended", (1, 2, 2, 3, 3, 4), (1, 2, 2, 3, 3, 4)),
    )
}

WEIGHTS = {
    "passnet": {t: 0.8 ** max(t + 3, 0) if -5 <= t <= 3 else 0.001 for t in range(-10, 5)},
    "graphnet": {t: 0.001 if t < -7 else {-7: 0.13, -6: 0.40}.get(t, 0.48) for t in range(-10, 5)},
}


class Policy(Struct, frozen=True):
    p: float  # the slowdown penalty
    b: float  # what a failure scores
    interpretation: Interpretation
    weights: dict[int, float]


def policy(
    p: float = 0.0,
    b: float = 0.1,
    interpretation: str | Mapping[str, int | str] = "default",
    weights: str | Mapping[Any, Any] = "passnet",
) -> Policy:
    if not 0 <= p < math.inf:
        raise InputError(f"p, the slowdown penalty, must be 0 or more, not {p}")
    if not 0 < b <= 1:
        raise InputError(f"b, the value of a failure, must be above 0 and at most 1, not {b}")
    return Policy(float(p), float(b), _interpretation(interpretation), _weights(weights))


def _interpretation(choice: str | Mapping[str, int | str]) -> Interpretation:
    if isinstance(choice, str):
        if choice not in INTERPRETATIONS:
            raise unknown("interpretation", choice, INTERPRETATIONS)
        return INTERPRETATIONS[choice]
    for failure, t in choice.items():
        if failure not in FAILURES:
            raise unknown("forgivable failure", failure, FAILURES)
        if str(t) not in (NEVER, *map(str, range(1, LEVELS.stop))):
            raise InputError(f"{failure} can be forgiven from t = 1 to {LEVELS[-1]}, or {NEVER}; not {t!r}")
    table = {failure: int(t) for failure, t in choice.items() if t != NEVER}
    return Interpretation("custom", table, table)


def _weights(choice: str | Mapping[Any, Any]) -> dict[int, float]:
    if isinstance(choice, str):
        if choice not in WEIGHTS:
            raise unknown("weights", choice, WEIGHTS)
        return dict(WEIGHTS[choice])
    try:
        weights = {int(str(t)): float(weight) for t, weight in choice.items()}
    except (TypeError, ValueError):
        raise InputError(f"weights must give a number for each whole t, not {dict(choice)}") from None
    for t in weights:
        check_level(t)
    if not all(0 <= weight < math.inf for weight in weights.values()) or not any(weights.values()):
        raise InputError("weights must be 0 or more, and at least one must be above 0")
    return weights
