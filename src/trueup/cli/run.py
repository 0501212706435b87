"""`trueup run`: run case files, and judge their outputs and speed."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

from msgspec import structs

from trueup import settings
from trueup.cli import output, standards, suites
from trueup.cli.progress import Progress
from trueup.cli.values import share
from trueup.errors import InputError
from trueup.report.numbers import counted
from trueup.runner import backends, discovery
from trueup.runner.batch import Batch
from trueup.runner.executors.jobs import Setup
from trueup.runner.needs import Needs
from trueup.runner.options import RunOptions
from trueup.runner.records import RunResult
from trueup.runner.suite import IN_PROCESS, gathered
from trueup.runner.worker.serve import flush_output

_EPILOG = """\
a case is a plain Python file:

  def inputs(rng): return (rng.standard_normal(4096),)
  def reference(x): ...
  def candidate(x): ...

examples:
  trueup run softmax.py
  trueup run softmax.py --candidate fused.py:softmax --candidate tiled.py:softmax
  trueup run cases/ --json results.json --resume
  trueup run KernelBench/level1 --candidate runs/mine/ --devices 0,1
  trueup run GraphNet/samples --backend inductor --shard 1/8
"""


def configure(parser: argparse.ArgumentParser) -> None:
    default = RunOptions()
    parser.epilog = _EPILOG
    add = parser.add_argument
    add(
        "paths",
        nargs="+",
        type=Path,
        metavar="CASE",
        help="a case file, a KernelBench problem or a GraphNet sample; or a folder or .txt list of them",
    )
    add(
        "--candidate",
        "--candidates",
        action="append",
        metavar="FILE:NAME",
        help="judge this function instead, or a folder with a file for each problem; may be repeated",
    )
    add(
        "--backend",
        action="append",
        nargs="?",
        const=backends.DEFAULT,
        metavar="NAME",
        help="make the candidate by compiling the reference: inductor (the default), torch:NAME, jax, "
        "onnxruntime, iree, or FILE.py:NAME; may be repeated",
    )
    add("--backward", action="store_true", help="also judge and time gradients")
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
    add("--no-timing", dest="timing", action="store_false", default=None, help="only check the outputs")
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
    suites.add_flags(parser)
    standards.add_flags(parser)
    output.add_flags(parser)


def execute(arguments: argparse.Namespace) -> int:
    configured = settings.section("run", RunOptions, arguments.settings)
    options = RunOptions(**structs.asdict(configured) | _given(arguments))
    standard = standards.options(arguments)
    destinations = output.destinations(arguments)
    suites.refuse_clashes(arguments)
    wanted = discovery.Filter(arguments.case or (), arguments.keywords, suites.shard(arguments))
    selection = discovery.select(
        arguments.paths, arguments.candidate or (), arguments.backend or (), arguments.backward
    )
    setup = Setup(
        options=options,
        standard=standard,
        scoring=selection.is_suite or bool(wanted.shard),
        save_failures=arguments.save_failures,
        libraries=selection.libraries(),
    )
    written = [*map(Path, destinations.values()), arguments.save_failures, arguments.store]
    result = _run(arguments, selection, wanted, setup, Needs(filter(None, written)))
    return output.deliver(result, destinations)


def _run(
    arguments: argparse.Namespace,
    selection: discovery.Selection,
    wanted: discovery.Filter,
    setup: Setup,
    needs: Needs,
) -> RunResult:
    notes = [IN_PROCESS] if arguments.in_process else []
    if others := selection.passed_over:
        names = ", ".join(path.name for path in others[:5]) + ", ..." * (len(others) > 5)
        notes.append(f"passed over {counted(len(others), 'file')} with no case inside: {names}")
    batch = Batch(setup)

    with Progress() as progress, _prints_to_stderr() if arguments.in_process else nullcontext():

        def report(activity: str) -> None:
            failed = f"{batch.failed} not correct so far; " if batch.failed else ""
            progress(failed + activity, batch.done, batch.total)

        def show(printed: str) -> None:
            progress.clear()
            print(printed.rstrip("\n"), file=sys.stderr)

        with closing(suites.executor(arguments, setup, needs, report, show)) as executor:
            flags, seed = _replay_flags(arguments), setup.options.seed
            cases = discovery.expand(selection, executor, wanted, seed=seed, flags=flags, note=notes.append)
            kept = setup.scoring or len(cases) > 1 or arguments.resume or arguments.store
            keeping = suites.keeping(arguments, needs, notes) if kept else None
            try:
                finished = batch.run(cases, executor, keeping)
            except (KeyboardInterrupt, InputError):
                if keeping and batch.done:
                    show(f"trueup: {counted(batch.done, 'case')} finished; add --resume to go on from there")
                raise
    return structs.replace(gathered(finished, setup.options, notes + batch.notes), shard=wanted.shard)


def _given(arguments: argparse.Namespace) -> dict[str, Any]:
    values = {name: getattr(arguments, name) for name in RunOptions.__struct_fields__}
    return {name: value for name, value in values.items() if value is not None}


def _replay_flags(arguments: argparse.Namespace) -> list[str]:
    flags = standards.replay_flags(arguments) + ["--backward"] * arguments.backward
    for name, value in _given(arguments).items():
        if name in ("precise", "timing"):
            flags.append(f"--no-{name}")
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
