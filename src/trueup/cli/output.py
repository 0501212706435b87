"""The flags that every judging command shares, and the writing of its reports."""

import argparse
import os
import sys
from pathlib import Path

from trueup import report
from trueup.errors import InputError
from trueup.report import terminal
from trueup.result import ExitStatus, Result

_FORMATS = {
    "json": "the full result as JSON",
    "markdown": "a pull-request comment",
    "html": "a self-contained page",
    "junit": "JUnit XML, for the test list of a CI system",
}


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--settings",
        type=Path,
        metavar="FILE",
        help="settings file (default: the nearest trueup.toml, or [tool.trueup] in pyproject.toml)",
    )
    group = parser.add_argument_group("reports (PATH may be - for standard output)")
    for name, summary in _FORMATS.items():
        group.add_argument(f"--{name}", metavar="PATH", help=f"write {summary}")


def destinations(arguments: argparse.Namespace) -> dict[str, str]:
    """Where each report goes. Call it before the work, so that a mistyped path does not waste a run."""
    chosen = {name: path for name in _FORMATS if (path := getattr(arguments, name)) is not None}
    paths = list(chosen.values())
    for name, path in chosen.items():
        if paths.count(path) > 1:
            raise InputError(f"two reports cannot both go to {'standard output' if path == '-' else path}")
        if path != "-" and Path(path).is_dir():
            raise InputError(f"--{name} {path}: that is a folder; name a file")
        if path != "-":
            Path(path).parent.mkdir(parents=True, exist_ok=True)
    return chosen


def deliver(result: Result, chosen: dict[str, str]) -> ExitStatus:
    """Write the reports and return the exit status. An unwritable file does not hide the verdict."""
    try:
        for name, path in chosen.items():
            if path != "-":
                _write_whole(Path(path), report.render(result, name))
    finally:
        _print(result, next((name for name, path in chosen.items() if path == "-"), None))
    return result.exit_status


def _print(result: Result, format_name: str | None) -> None:
    if format_name:
        content = report.render(result, format_name).encode()
    else:
        colour = os.environ.get("FORCE_COLOR") or (sys.stdout.isatty() and not os.environ.get("NO_COLOR"))
        text = terminal.coloured(result) if colour else terminal.plain(result)
        content = f"{text}\n".encode(sys.stdout.encoding, errors="replace")
    sys.stdout.flush()
    sys.stdout.buffer.write(content)
    sys.stdout.flush()


def _write_whole(path: Path, content: str) -> None:
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        path.write_text(content, encoding="utf-8")
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        draft.write_text(content, encoding="utf-8")
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
