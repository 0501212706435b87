"""GraphNet and PassNet logs, read a piece at a time so that their size does not matter."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from trueup.errors import InputError
from trueup.formats.suites import log_lines, log_status
from trueup.formats.suites.log_lines import Evidence
from trueup.scores.ladder import NOMINAL, Rungs, rung
from trueup.scores.samples import Sample, Suite, noted

_START = "[Processing]"
_PIECE = 1 << 18  # characters; small enough to stay in the processor's cache
_COLOUR = re.compile(r"\x1b\[[0-9;:?]*[A-Za-z]")
_USUAL_COLOURS = 6
_ANNOUNCEMENT = re.compile(r"\[\d+\] [^\n,]+, model_path: (.*)")
_NOMINAL = rung(NOMINAL)


class NoSamplesError(InputError):
    """The log is empty, or is not a log."""


def read(stream: TextIO, path: Path, as_published: bool) -> Suite:
    corrected: list[Sample] = []
    published: list[Sample] = []
    doubts: defaultdict[str, list[str]] = defaultdict(list)
    texts = _sample_texts(stream)
    announced = _announced(next(texts))
    never_started = []
    for text in texts:
        name = text[: text.find("\n")].strip()
        never_started += announced[:-1]  # the last is this sample, though maybe under another path
        seen, rest = log_lines.read(text)
        announced = _announced(rest)
        speedup = log_lines.speedup(rest)
        sample = _sample(name, log_status.corrected(seen, speedup), seen.passes, speedup or None)
        corrected.append(sample)
        status = log_status.published(seen, speedup)
        if status != sample.status or seen.passes != seen.published_passes or " " in name:
            published.append(_sample(name.rpartition(" ")[2], status, seen.published_passes, speedup))
        else:
            published.append(sample)
        if doubt := _doubt(sample.status, seen):
            doubts[doubt].append(name)
    if not corrected:
        raise NoSamplesError(f"{path}: no samples: no line has {_START}; did the run start?")
    doubts["announced but never started, so not scored"] = never_started + announced
    return Suite(
        name=Path(path.name.removesuffix(".gz")).stem,
        format="graphnet",
        paths=[str(path)],
        samples=published if as_published else corrected,
        other_reading=corrected if as_published else published,
        notes=[note for doubt, names in doubts.items() for note in noted(doubt, names)],
    )


def _sample(name: str, status: str, passes: Rungs, speedup: float | None) -> Sample:
    passes = passes if status == "correct" else 0
    return Sample(name, status, passes, bool(passes & _NOMINAL), speedup)


def _doubt(status: str, seen: Evidence) -> str | None:
    if status == "correct":
        return "an error in the text, which is not taken as a failure" if seen.mentions_error else None
    if status == "runtime_fail":
        return "no usable speed-up, so runtime_fail" if seen.outputs else "no outputs, so runtime_fail"
    if status == "eager_fail" and not seen.eager_failed:
        return "the log does not say which side died, so eager_fail"
    return None


def _sample_texts(stream: TextIO) -> Iterator[str]:
    """What precedes the first sample, then each sample from its path on. Each ends with a newline."""
    pending: list[str] = []
    while piece := stream.read(_PIECE):
        piece += stream.readline(_PIECE)
        first, *started = _without_colour(piece).replace("\N{NO-BREAK SPACE}", " ").split(_START)
        pending.append(first if started else _without_chatter(first))
        if started:
            yield "".join(pending) + "\n"
            pending = [started.pop()]
            # What follows the last newline is the next sample's prefix, so only a path needs ending.
            yield from (text if "\n" in text else text + "\n" for text in started)
    yield "".join(pending) + "\n"


def _without_colour(text: str) -> str:
    for _ in range(_USUAL_COLOURS):  # replacing each code in turn is several times faster than the pattern
        code = "\x1b" in text and _COLOUR.search(text)
        if not code:
            return text
        text = text.replace(code[0], "")
    return _COLOUR.sub("", text)


def _without_chatter(text: str) -> str:
    return "".join(filter(log_lines.SIGNS.search, text.splitlines(keepends=True)))


def _announced(text: str) -> list[str]:
    return [path.strip() for path in _ANNOUNCEMENT.findall(text)] if "model_path:" in text else []
