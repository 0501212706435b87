"""`trueup compare BASE NEW`."""

import argparse
from typing import Any

from trueup.cli import output
from trueup.errors import InputError
from trueup.gate.compare import compare
from trueup.gate.settings import FAIL_ON
from trueup.result import ExitStatus
from trueup.timing.rules import RULES

_EXAMPLES = """examples:
  trueup compare base.json new.json
  trueup compare base-runs/ new-runs/ --markdown comment.md    (three runs a side settle far more)
  trueup compare --base a1.json a2.json --new b1.json b2.json
  trueup compare all.db all.db --select base:revision=v3.0 --select new:revision=v3.1 --full

It reads CCCL, IREE, NVBench, Google Benchmark, pytest-benchmark, hyperfine, pyperf, Go, JMH, Criterion,
asv, Triton, trueup's own JSON, and CSV with name, value and unit columns."""

_SHARED = (
    *("margin", "fail_on", "better", "metrics", "only", "pair", "unit", "parameters", "decimal"),
    *("top", "full", "link", "report_url", "settings"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    parser.add_argument(
        "base", nargs="?", metavar="BASE", help="a file of results, or a folder of shards and runs"
    )
    parser.add_argument("new", nargs="?", metavar="NEW", help="the same for the change")
    for side in ("base", "new"):
        parser.add_argument(
            f"--{side}",
            dest=f"{side}_paths",
            action="extend",
            nargs="+",
            default=[],
            metavar="PATH",
            help=f"several paths for {side.upper()}",
        )
    parser.add_argument("--rule", help=f"{', '.join(RULES)} (default: auto)")
    parser.add_argument(
        "--select",
        action="append",
        default=[],
        metavar="[SIDE:][KEY=]TEXT",
        help="choose among revisions or GPUs; SIDE is base or new; KEY is revision, gpu, toolkit, cpu, "
        "machine, environment, baseline (Criterion) or side (trueup's JSON)",
    )
    parser.add_argument(
        "--expect-commit",
        action="append",
        default=[],
        metavar="[base:]ID",
        help="refuse new (or base) results from another commit",
    )
    add_shared_flags(parser)


def add_shared_flags(parser: argparse.ArgumentParser) -> None:
    """The flags that `ab` has too."""
    add = parser.add_argument
    add("--margin", help="the smallest change that matters, as 5%% or 1ms (default: 2%%)")
    add(
        "--fail-on",
        action="append",
        metavar="OUTCOMES",
        help=f"any of {', '.join(FAIL_ON)}, or none (default: regressed,failed)",
    )
    add("--only", metavar="REGEX", help="judge only the benchmarks with this in their name")
    add("--pair", nargs=2, metavar=("BASE_TEXT", "NEW_TEXT"), help="match names that differ in this text")
    add(
        "--metric",
        dest="metrics",
        action="append",
        default=[],
        metavar="NAME",
        help="judge this metric, such as cpu_time, or all",
    )
    add("--better", choices=["lower", "higher"], help="the good direction, where the unit does not tell")
    add = parser.add_argument_group("tables that do not describe themselves").add_argument
    add("--unit", help="the unit of the values, such as ms or GB/s")
    add(
        "--parameters",
        type=lambda text: text.split(","),
        default=[],
        metavar="A,B",
        help="a Triton table's parameter columns",
    )
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, where 1,234 could be either")
    add = parser.add_argument_group("layout").add_argument
    add("--top", type=int, metavar="N", help="show only the N largest changes in each group")
    add("--full", action="store_true", help="add every benchmark's mean, median, deviation and noise")
    add("--link", metavar="URL", help="link each name to this address, with {series} or {name} filled in")
    add("--report-url", metavar="URL", help="link to the full report, published there")
    output.add_flags(parser)


def shared_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in _SHARED}


def execute(arguments: argparse.Namespace) -> ExitStatus:
    given = [path for path in (arguments.base, arguments.new) if path is not None]
    base = arguments.base_paths or [given.pop(0) for _ in given[:1]]
    new = [*given, *arguments.new_paths]
    if not base or not new:
        raise InputError("compare needs two sides: trueup compare BASE NEW")
    destinations = output.destinations(arguments)
    options = shared_options(arguments)
    result = compare(
        base, new, arguments.rule, select=arguments.select, expect_commit=arguments.expect_commit, **options
    )
    return output.deliver(result, destinations)
