"""`trueup ab BASE_COMMAND NEW_COMMAND`."""

import argparse
import signal
import threading

from trueup.cli import output
from trueup.cli.compare import add_shared_flags, shared_options
from trueup.cli.progress import Progress
from trueup.gate.ab import DEFAULT_TIMEOUT, ab
from trueup.gate.turns import DEFAULT_BUDGET, DEFAULT_MOST_RUNS
from trueup.result import ExitStatus

_EXAMPLES = """examples:
  trueup ab old/bench new/bench                      (Google Benchmark or NVBench programs)
  trueup ab 'cd old && pytest --benchmark-json {out}' 'cd new && pytest --benchmark-json {out}'
  trueup ab 'old/gzip -c data' 'new/gzip -c data'    (no results, so the process is timed)

Results are read from the file named by {out}, or else from standard output, in any format of `compare`."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add("base", metavar="BASE_COMMAND", help="a line for the shell")
    add("new", metavar="NEW_COMMAND", help="the same for the change")
    add(
        "--budget",
        type=float,
        metavar="SECONDS",
        help=f"time for each benchmark, pooled over the suite (default: {DEFAULT_BUDGET:g})",
    )
    add(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="limit on each run of a command (default: %(default)g)",
    )
    add(
        "--max-runs",
        type=int,
        default=DEFAULT_MOST_RUNS,
        metavar="N",
        help="most runs a side (default: %(default)s)",
    )
    add("--seed", type=int, help="for the order of the turns (default: random)")
    add_shared_flags(parser)


def execute(arguments: argparse.Namespace) -> ExitStatus:
    destinations = output.destinations(arguments)
    is_main = threading.current_thread() is threading.main_thread()
    # The benchmark has a session of its own, so a cancelled job must end it through our clean-up.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler) if is_main else None
    try:
        with Progress() as progress:
            limits = {name: getattr(arguments, name) for name in ("budget", "timeout", "max_runs", "seed")}
            result = ab(
                arguments.base, arguments.new, progress=progress, **limits, **shared_options(arguments)
            )
    finally:
        if is_main:
            signal.signal(signal.SIGTERM, previous)
    return output.deliver(result, destinations)
