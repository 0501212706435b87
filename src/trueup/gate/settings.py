"""The `[compare]` settings, which `ab` shares, and the arguments that override them."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from trueup import settings
from trueup.errors import InputError, unknown
from trueup.timing.comparison import View
from trueup.timing.judging import DEFAULT_FAIL_ON, Policy
from trueup.timing.outcome import Outcome
from trueup.timing.rules import Rule, rule_named
from trueup.timing.thresholds import Threshold, amount, compiled
from trueup.timing.units import Better

SettingsPath = str | os.PathLike[str] | None

FAIL_ON = (*(outcome.value for outcome in Outcome if outcome is not Outcome.SAME), "suspect")


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    rule: str = "auto"
    margin: str | float | None = None
    thresholds: Sequence[Threshold] = ()
    fail_on: Sequence[str] = DEFAULT_FAIL_ON
    better: Better | None = None
    top: int | None = None
    link: str | None = None

    def policy(
        self,
        rule: str | Rule | None,
        margin: str | float | None,
        thresholds: Sequence[Threshold] | None,
        fail_on: str | Sequence[str] | None,
        better: Better | None,
    ) -> Policy:
        """The policy with these overrides, checked before any work is done."""
        policy = Policy(
            rule=rule or self.rule,
            margin=self.margin if margin is None else margin,
            thresholds=self.thresholds if thresholds is None else thresholds,
            fail_on=_outcomes(self.fail_on if fail_on is None else fail_on),
            better=better or self.better,
        )
        if isinstance(policy.rule, str):
            rule_named(policy.rule)
        if policy.margin is not None:
            amount(policy.margin)
        for threshold in policy.thresholds:
            amount(threshold.margin)
            compiled(threshold.pattern)
        if policy.better not in (None, "lower", "higher"):
            raise unknown("direction", policy.better, ["lower", "higher"])
        return policy

    def view(self, top: int | None, full: bool, link: str | None, report_url: str | None) -> View:
        view = View(self.top if top is None else top, full, link or self.link, report_url)
        if view.top is not None and view.top < 1:
            raise InputError(f"--top must be at least 1, not {view.top}")
        if view.link and not any(slot in view.link for slot in ("{series}", "{id}", "{name}")):
            raise InputError(f"the link {view.link!r} needs {{series}} or {{name}} in it")
        for url in filter(None, (view.link, view.report_url)):
            if not url.startswith(("https://", "http://")):
                raise InputError(f"the link {url!r} must start with https:// or http://")
        return view


def load(path: SettingsPath) -> Settings:
    return settings.section("compare", Settings, Path(path) if path else None)


def _outcomes(words: str | Sequence[str]) -> list[str]:
    names = [
        name.strip() for word in ([words] if isinstance(words, str) else words) for name in word.split(",")
    ]
    for name in names:
        if name not in (*FAIL_ON, "none"):
            raise unknown("outcome for --fail-on", name, [*FAIL_ON, "none"])
    return [name for name in names if name != "none"]
