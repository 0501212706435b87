"""The document model. It holds plain text only; each renderer does its own escaping."""

import re
from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import Struct

Tone = Literal["plain", "good", "bad", "doubt", "quiet", "strong"]


class Span(Struct, frozen=True):
    text: str
    tone: Tone = "plain"
    link: str | None = None


Cell = str | Span


class Heading(Struct, frozen=True):
    text: str
    tone: Tone = "strong"


class Line(Struct, frozen=True):
    """A sentence or two, wrapped by the renderer."""

    parts: Sequence[Cell]


class Code(Struct, frozen=True):
    """Text shown as it is: a command to copy, a traceback, an error map."""

    text: str


class Table(Struct, frozen=True):
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    align: str = ""  # "<" or ">" for each column; left where it runs out
    omitted: int = 0  # rows that were left out, said under the table


Block = Heading | Line | Code | Table


class Document(Struct, frozen=True):
    kind: str
    verdict: Span  # one line that can stand alone
    blocks: Sequence[Block]
    appendix: Callable[[], Sequence[Block]] = tuple  # what only the full report adds; built on demand
    brief: bool = False  # the user asked for a short report, so a comment leaves the appendix out


class Check(Struct, frozen=True):
    """One line of a CI system's test list."""

    name: str
    state: Literal["passed", "failed", "error", "skipped"]
    message: str = ""
    details: str = ""
    seconds: float | None = None


def line(*parts: Cell) -> Line:
    return Line(parts)


def as_span(cell: Cell) -> Span:
    return Span(cell) if isinstance(cell, str) else cell


_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """One line of text, with control characters spelled out so that a name cannot restyle a report."""
    if text.isprintable():
        return text
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def visible_lines(text: str) -> list[str]:
    return [visible(row) for row in text.expandtabs(4).rstrip().replace("\r\n", "\n").split("\n")]
