"""Rules for saved measurements. A rule is a function from the matched pairs to a judgement on each."""

from collections.abc import Callable, Sequence
from importlib import import_module

from msgspec import Struct

from trueup.errors import unknown
from trueup.timing.digest import Digest
from trueup.timing.measurement import Measurement
from trueup.timing.outcome import Outcome
from trueup.timing.thresholds import Amount

RULES = {
    "auto": ("auto", "judge"),
    "cccl": ("cccl", "judge"),
    "iree": ("iree", "judge"),
    "nvbench": ("nvbench", "default"),
    "nvbench-strict": ("nvbench", "strict"),
    "nvbench-permissive": ("nvbench", "permissive"),
    "nvbench-mean": ("cccl", "judge_stated"),
}


class Pairs(Struct, frozen=True):
    """The measurements that have a valid value on both sides, in one order and in the same units."""

    base: Sequence[Measurement]
    new: Sequence[Measurement]
    base_digest: Digest
    new_digest: Digest
    margins: Sequence[Amount | None]  # where the user has set one


class Judgement(Struct, frozen=True, gc=False):
    outcome: Outcome
    base: float
    new: float
    statistic: str  # what `base` and `new` are
    margin: Amount | None = None
    interval: tuple[float, float] | None = None  # of new / base
    suspect: bool = False
    note: str = ""


Rule = Callable[[Pairs], Sequence[Judgement]]


def rule_named(name: str) -> Rule:
    if name not in RULES:
        raise unknown("rule", name, RULES)
    module, function = RULES[name]
    rule: Rule = getattr(import_module(f"{__name__}.{module}"), function)
    return rule


def changed(measurement: Measurement, rose: bool) -> Outcome:
    """The outcome of a change that matters."""
    if measurement.metric.better is None:
        return Outcome.INCONCLUSIVE
    return Outcome.REGRESSED if rose == (measurement.metric.better == "lower") else Outcome.IMPROVED
