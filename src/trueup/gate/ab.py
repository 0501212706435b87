"""`trueup.ab`: run two benchmark programs in turns until each benchmark is settled."""

import random
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from trueup.errors import InputError
from trueup.formats.source import Format, Options
from trueup.gate import settings as gate_settings
from trueup.gate.compare import Words, listed
from trueup.gate.naming import chosen
from trueup.gate.process import Command, as_text
from trueup.gate.program import Program
from trueup.gate.turns import DEFAULT_MOST_RUNS, Limits, Progress, take_turns
from trueup.timing.comparison import Turns
from trueup.timing.thresholds import Threshold, compiled
from trueup.timing.units import Better

DEFAULT_TIMEOUT = 3600.0


def ab(
    base: Command,
    new: Command,
    *,
    budget: float | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    max_runs: int = DEFAULT_MOST_RUNS,
    seed: int | None = None,
    margin: str | float | None = None,
    thresholds: Sequence[Threshold] | None = None,
    fail_on: Words | None = None,
    better: Better | None = None,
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
    progress: Progress = lambda *_: None,
) -> Turns:
    """Judge the command `new` against `base`. Each is a line for the shell, or a list of words.

    `budget` is in seconds a benchmark (default 10), and `timeout` bounds each run of a command.
    The other options are those of `trueup ab`.
    """
    stored = gate_settings.load(settings)
    policy = stored.policy("auto", margin, thresholds, fail_on, better)
    view = stored.view(top, full, link, report_url)
    for name, value in {"budget": budget, "timeout": timeout, "max-runs": max_runs}.items():
        if value is not None and not 0 < value < 1e9:
            raise InputError(f"--{name} must be a positive number, not {value}")
    commands = {"base": as_text(base), "new": as_text(new)}
    for side, command in commands.items():
        if not command.strip():
            raise InputError(f"the {side} command is empty")
    compiled(only or "")
    options = Options(metrics=listed(metrics), unit=unit, parameters=listed(parameters), decimal=decimal)
    first, second = (Program(side, command, options, formats, timeout) for side, command in commands.items())
    seed = random.randrange(1 << 31) if seed is None else seed
    choose = partial(chosen, only=only, pair=pair)
    result = take_turns((first, second), policy, Limits(budget, max_runs), seed, choose, progress)
    base_side, new_side = (
        replace(result.base, paths=[commands["base"]]),
        replace(result.new, paths=[commands["new"]]),
    )
    return replace(result, view=view, base=base_side, new=new_side)
