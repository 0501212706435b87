"""Progress on standard error: one line that is redrawn on a terminal, and an occasional line in a log."""

import shutil
import sys
import time
from collections.abc import Callable
from typing import Self, TextIO

from trueup.report.document import visible

_QUIET_START = 0.5  # quick work shows no progress at all
_REDRAW_GAP = 0.1
_LOG_GAP = 10.0
_ERASE = "\r\x1b[K"


class Progress:
    """Call it with what is going on, as often as you like. It starts no thread, so timings are undisturbed.

    with Progress() as progress:
        progress("checking softmax", done=3, total=10)
    """

    def __init__(self, stream: TextIO | None = None, clock: Callable[[], float] = time.monotonic) -> None:
        self._stream = stream or sys.stderr
        self._clock = clock
        self._live = self._stream.isatty()
        self._start = clock()
        self._due = self._start + (_QUIET_START if self._live else _LOG_GAP)
        self._drawn = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def __call__(self, activity: str, done: int = 0, total: int = 0) -> None:
        now = self._clock()
        if now < self._due:
            return
        self._due = now + (_REDRAW_GAP if self._live else _LOG_GAP)
        elapsed = now - self._start
        count = f"{done}/{total} " if total > 1 else ""
        left = f", about {_span(elapsed * (total - done) / done)} left" if 0 < done < total else ""
        text = f"[{count}{_span(elapsed)}{left}] {visible(activity)}"
        if self._live:
            self._stream.write(_ERASE + text[: shutil.get_terminal_size().columns - 1])
        else:
            self._stream.write(f"trueup: {text}\n")
        self._stream.flush()
        self._drawn = self._live

    def clear(self) -> None:
        """Make room for other output."""
        if self._drawn:
            self._stream.write(_ERASE)
            self._stream.flush()
            self._drawn = False


def _span(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"
