"""`trueup.score`: from files to the scores of their suites."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from trueup.errors import InputError, unknown
from trueup.formats.suites import load
from trueup.scores import paired
from trueup.scores.curves import Curves
from trueup.scores.ladder import NOMINAL, check_level
from trueup.scores.policy import policy
from trueup.scores.records import ScoreResult
from trueup.scores.samples import noted
from trueup.scores.summary import FAST_P, summarise
from trueup.timing.outcome import DEFAULT_MARGIN, Outcome

PathLike = str | os.PathLike[str]

GATES = (Outcome.FAILED, Outcome.REGRESSED, Outcome.INCONCLUSIVE, Outcome.REMOVED)
CURVES = ("ES", "S")


def score(
    paths: PathLike | Iterable[PathLike],
    *,
    p: float = 0.0,
    b: float = 0.1,
    interpretation: str | Mapping[str, int | str] = "default",
    weights: str | Mapping[Any, Any] = "passnet",
    as_published: bool = False,
    baseline: PathLike | None = None,
    level: int | None = None,
    failing: int | None = None,
    failing_curve: str = "ES",
    fast_p: Sequence[float] = FAST_P,
    k: Sequence[int] = (),
    margin: float = DEFAULT_MARGIN,
    min_score: float | None = None,
    fail_on: str | Sequence[str] = (),
) -> ScoreResult:
    """Score GraphNet or PassNet logs, KernelBench results, or the JSON of `trueup run`.

    `p` is the slowdown penalty and `b` what a failure scores. `interpretation` is a name, or the t from
    which each failure is forgiven. `failing` is the t at which failing cases are listed. KernelBench
    results need a `baseline`. Each later suite is compared with the first.

    The result passes once everything is scored, unless `min_score` or `fail_on` sets a gate.
    """
    rules = policy(p, b, interpretation, weights)
    gates = _gates(fail_on)
    listed_at = NOMINAL if failing is None else failing
    check_level(listed_at)
    if failing_curve not in CURVES:
        raise unknown("curve", failing_curve, CURVES)
    _check_numbers(fast_p, k, margin, min_score)

    roots = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    found = load(roots, as_published, Path(baseline) if baseline else None, level)
    curves = {suite.name: Curves(suite.samples, rules) for suite in found.suites}
    first, *others = curves
    compared = {
        name: paired.compare((first, name), curves[first], curves[name], margin, len(others))
        for name in others
    }
    strangers = [name for name, comparison in compared.items() if comparison is None]
    if set(gates) - {Outcome.FAILED} and (strangers or not others):
        raise InputError("nothing to compare: that gate needs a second suite with cases of the first")
    return ScoreResult(
        suites=tuple(
            summarise(suite, each, each.failing(listed_at, failing_curve), fast_p, k)
            for suite, each in zip(found.suites, curves.values(), strict=True)
        ),
        comparisons=tuple(filter(None, compared.values())),
        policy=rules,
        as_published=as_published,
        failing_at=listed_at,
        failing_curve=failing_curve,
        list_all=failing is not None,
        margin=margin,
        min_score=min_score,
        fail_on=gates,
        unscored=tuple(found.unscored),
        notes=(*found.notes, *noted(f"not compared with {first}, as they share no case", strangers)),
    )


def _gates(fail_on: str | Sequence[str]) -> tuple[Outcome, ...]:
    names = fail_on.replace(",", " ").split() if isinstance(fail_on, str) else fail_on
    if strays := [name for name in names if name not in (*GATES, "none")]:
        raise unknown("outcome to fail on", strays[0], (*GATES, "none"))
    return tuple(Outcome(name) for name in names if name != "none")


def _check_numbers(fast_p: Sequence[float], k: Sequence[int], margin: float, min_score: float | None) -> None:
    for name, values in (("fast_p", fast_p), ("margin", [margin]), ("min_score", [min_score or 0])):
        if strays := [value for value in values if not 0 <= value < math.inf]:
            raise InputError(f"{name} must be 0 or more, not {strays[0]}")
    if not all(isinstance(tries, int) and tries >= 1 for tries in k):
        raise InputError(f"k must be whole numbers from 1, not {list(k)}")
