"""`trueup run`: run case files, and judge their outputs and speed."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

from msgspec import structs

from trueup import settings
from trueup.cli import output, standards
from trueup.cli.progress import Progress
from trueup.cli.values import share
from trueup.report.numbers import counted
from trueup.runner import discovery
from trueup.runner.options import RunOptions
from trueup.runner.suite import Suite
from trueup.runner.worker.serve import flush_output

_EPILOG = """\
a case is a plain Python file:

  def inputs(rng): return (rng.standard_normal(4096),)
  def reference(x): ...
  def candidate(x): ...

examples:
  trueup run softmax.py
  trueup run softmax.py --candidate fused.py:softmax --candidate tiled.py:softmax
  trueup run cases/ --json results.json
"""


def configure(parser: argparse.ArgumentParser) -> None:
    default = RunOptions()
    parser.epilog = _EPILOG
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="CASE", help="a case file, or a folder of them")
    add(
        "--candidate",
        action="append",
        metavar="FILE:NAME",
        help="judge this function instead; may be repeated",
    )
    add("--case", action="append", metavar="NAME", help="run only this case, such as 'softmax[n=64]'")
    add("--seed", type=int, help=f"for inputs and weights (default {default.seed})")
    add(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help=f"for loading and each call (default {default.timeout:g})",
    )

    add = parser.add_argument_group("timing").add_argument
    add("--budget", type=float, metavar="SECONDS", help=f"for timing each case (default {default.budget:g})")
    add("--margin", type=share, help="the smallest change that matters, as 0.02 or 2%% (the default)")
    add(
        "--fail-on",
        action="append",
        metavar="OUTCOMES",
        help="outcomes that exit with 1: regressed (the default), inconclusive, same, improved, or none",
    )

    add = parser.add_argument_group("checking and debugging").add_argument
    add("--draws", type=int, metavar="N", help=f"draws of inputs to check (default {default.draws})")
    add("--no-precise", dest="precise", action="store_false", default=None, help="make no float64 run")
    add("--save-failures", type=Path, metavar="DIR", help="keep the arrays of each failure there")
    add("--in-process", action="store_true", help="start no workers, so that a debugger can get in")
    standards.add_flags(parser)
    output.add_flags(parser)


def execute(arguments: argparse.Namespace) -> int:
    configured = settings.section("run", RunOptions, arguments.settings)
    options = RunOptions(**structs.asdict(configured) | _given(arguments))
    standard = standards.options(arguments)
    destinations = output.destinations(arguments)
    selection = discovery.select(arguments.paths, arguments.candidate)

    with Progress() as progress, _prints_to_stderr() if arguments.in_process else nullcontext():

        def show(printed: str) -> None:
            progress.clear()
            print(printed.rstrip("\n"), file=sys.stderr)

        suite = Suite(
            options,
            standard,
            in_process=arguments.in_process,
            save_failures=arguments.save_failures,
            progress=None if arguments.in_process else progress,  # it would draw over a debugger's prompt
            show=show,
        )
        if others := selection.passed_over:
            names = ", ".join(path.name for path in others[:5]) + ", ..." * (len(others) > 5)
            suite.notes.append(f"passed over {counted(len(others), 'file')} with no case inside: {names}")
        with suite.started(selection.libraries()) as workers:
            cases = discovery.expand(
                selection,
                workers,
                seed=options.seed,
                flags=_replay_flags(arguments),
                only=arguments.case or (),
                progress=suite.report,
            )
            result = suite.run(cases)
    return output.deliver(result, destinations)


def _given(arguments: argparse.Namespace) -> dict[str, Any]:
    values = {name: getattr(arguments, name) for name in RunOptions.__struct_fields__}
    return {name: value for name, value in values.items() if value is not None}


def _replay_flags(arguments: argparse.Namespace) -> list[str]:
    flags = standards.replay_flags(arguments)
    for name, value in _given(arguments).items():
        if name == "precise":
            flags.append("--no-precise")
        elif name != "seed":  # every replay command names its seed
            flags += [f"--{name.replace('_', '-')}", ",".join(value) if name == "fail_on" else f"{value:g}"]
    if arguments.settings and "--settings" not in flags:
        flags += ["--settings", str(arguments.settings)]
    return flags


@contextmanager
def _prints_to_stderr() -> Iterator[None]:
    """Standard output is the report's alone, even when C code writes to it."""
    sys.stdout.flush()
    report = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        flush_output()
        os.dup2(report, 1)
        os.close(report)
