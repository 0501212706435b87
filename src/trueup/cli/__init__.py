"""The `trueup` command. A subcommand is a module with `configure(parser)` and `execute(arguments)`."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from trueup import __version__
from trueup.errors import InputError
from trueup.result import ExitStatus

COMMANDS = {
    "run": "run a reference and a candidate; judge their outputs and their speed",
    "diff": "judge arrays in files or folders against their reference",
    "compare": "judge saved benchmark results: did anything get slower?",
    "ab": "run two benchmark programs in turns until each benchmark is settled",
    "score": "score whole suites: S(t), ES(t), fast_p and pass@k",
}

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if argv is None:  # the process is ours, and collecting what imports leave is a third of a short command
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    try:
        arguments = _parser(words[0] if words else "").parse_args(words)
        return int(arguments.execute(arguments))
    except SystemExit as stop:  # argparse's way to end after --help or a usage error
        return stop.code if isinstance(stop.code, int) else ExitStatus.NO_VERDICT
    except KeyboardInterrupt:
        print("trueup: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
    except (InputError, OSError, MemoryError) as error:
        from trueup.report.document import visible_lines

        print("trueup:", "\n".join(visible_lines(str(error) or "out of memory")), file=sys.stderr)
    except Exception:  # Python's own status for a crash is 1, which would read as a verdict
        sys.excepthook(*sys.exc_info())
    return ExitStatus.NO_VERDICT


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="trueup",
        description="Judge a kernel or compiler change against its reference: is it right, and is it faster?",
        epilog="example: trueup run examples/numba_vs_numpy.py\n\n"
        "exit status: 0 passed; 1 wrong, regressed or failed; 2 no verdict",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"trueup {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=summary, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if name == chosen:  # the others stay unimported
            module = import_module(f"trueup.cli.{name}")
            module.configure(command)
            command.set_defaults(execute=module.execute)
    return parser
