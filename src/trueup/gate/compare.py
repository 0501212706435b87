"""`trueup.compare`: judge saved benchmark results."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from trueup.errors import InputError
from trueup.formats import sides
from trueup.formats.source import Format, Options
from trueup.gate import settings as gate_settings
from trueup.gate.harnesses import example_command
from trueup.gate.naming import chosen
from trueup.timing.comparison import Comparison
from trueup.timing.judging import judge
from trueup.timing.measurement import Results
from trueup.timing.rules import Rule
from trueup.timing.thresholds import Threshold
from trueup.timing.units import Better

Words = str | Sequence[str]


def compare(
    base: sides.Paths,
    new: sides.Paths,
    rule: str | Rule | None = None,
    *,
    margin: str | float | None = None,
    thresholds: Sequence[Threshold] | None = None,
    fail_on: Words | None = None,
    better: Better | None = None,
    select: Words = (),
    expect_commit: Words = (),
    metrics: Words = (),
    only: str | None = None,
    pair: tuple[str, str] | None = None,
    unit: str | None = None,
    parameters: Words = (),
    decimal: str | None = None,
    formats: Sequence[Format] = (),
    top: int | None = None,
    full: bool = False,
    link: str | None = None,
    report_url: str | None = None,
    settings: gate_settings.SettingsPath = None,
) -> Comparison:
    """Judge `new` against `base`. Each is a file, a folder or a list of them.

    The rule is `auto` unless the settings name another. The options are those of `trueup compare`.
    """
    stored = gate_settings.load(settings)
    policy = stored.policy(rule, margin, thresholds, fail_on, better)
    view = stored.view(top, full, link, report_url)
    options = Options(metrics=listed(metrics), unit=unit, parameters=listed(parameters), decimal=decimal)
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark is . or , and not {decimal!r}")
    commits = [
        word if word.startswith(("base:", "new:")) else f"new:{word}" for word in listed(expect_commit)
    ]
    with _collector_paused():
        loaded = [
            sides.load(
                paths,
                replace(options, select=_for(name, select)),
                formats,
                next(iter(_for(name, commits)), None),
            )
            for name, paths in (("base", base), ("new", new))
        ]
        if policy.rule == "iree":
            for side in loaded:
                _refuse_repeats(side)
        result = judge(*chosen(loaded[0], loaded[1], only, pair), policy)
    return replace(result, view=view, settle=_settling_command(result))


def listed(words: Words) -> list[str]:
    return [words] if isinstance(words, str) else list(words)


def _for(side: str, words: Words) -> list[str]:
    """The words that apply to one side: those with its prefix, and those with none."""
    other = "new:" if side == "base" else "base:"
    return [word.removeprefix(f"{side}:") for word in listed(words) if not word.startswith(other)]


def _refuse_repeats(side: Results) -> None:
    if "IREE" in side.formats and (repeated := next((m for m in side.measurements if m.sittings > 1), None)):
        raise InputError(
            f"duplicate benchmark {repeated.name!r}; the iree rule takes one run a side, auto takes more"
        )


def _settling_command(result: Comparison) -> str | None:
    suspects = [row.name for row in result.rows if row.suspect and row.better]
    return example_command(result.new.formats, suspects) if suspects else None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes a great many objects and no cycles, so collecting would only cost time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
