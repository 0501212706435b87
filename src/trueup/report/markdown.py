"""Documents as a pull-request comment: the verdict first, never too long, and with a marker to find it by."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from msgspec import Struct

from trueup.report import document_of
from trueup.report.document import Block, Cell, Code, Heading, Table, as_span, visible, visible_lines
from trueup.result import Result

LIMIT = 65_536  # GitHub counts characters; we count bytes, which are never fewer

_LONGEST_TEXT = 1_000
_FEWEST_ROWS = 3  # below this, later blocks go rather than more rows
_CUT = "_Cut to fit a comment. The `--json` and `--html` reports hold everything._"
_FOLD = "<details><summary>Full report</summary>\n\n{}\n\n</details>"
_SIGNS = {"good": "\N{WHITE HEAVY CHECK MARK} ", "bad": "\N{CROSS MARK} ", "doubt": "\N{WARNING SIGN} "}

# GitHub makes mentions, references, links and emoji after it has undone escapes. Only a code span stops it.
_LINKED = r"(?:@[\w/.-]+|#\d+|\bGH-\d+|://|\bwww\.|(?<!:):[a-z0-9_+-]+:(?!:))+"
_MARKUP = r"[\\`*\[\]|~$<>&]|(?<![^\W_])_|_(?![^\W_])"
_SPECIAL = re.compile(f"({_LINKED})|{_MARKUP}")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_OPENS_A_BLOCK = re.compile(r"^(\d*)([-+=#.)])")


class _Piece(Struct, frozen=True):
    """A rendered block whose rows can be cut."""

    head: str
    rows: Sequence[str] = ()
    omitted: int = 0
    foot: str = ""

    def text(self, most_rows: int) -> str:
        omitted = self.omitted + max(len(self.rows) - most_rows, 0)
        more = f"\n\n_... and {omitted:,} more_" if omitted else ""
        return "\n".join([self.head, *self.rows[:most_rows]]) + self.foot + more


def marker(kind: str) -> str:
    """The hidden text by which a later run finds this comment."""
    return f"<!-- trueup:{kind} -->"


def comment(result: Result) -> str:
    document = document_of(result)
    verdict = f"### {_SIGNS.get(document.verdict.tone, '')}{escaped(document.verdict.text)}"
    ending = marker(document.kind) + "\n"
    room = LIMIT - _size("\n\n".join([verdict, "", _FOLD, _CUT, ending]))
    body, whole = _fitted(document.blocks, room)
    appendix = ""
    if whole and not document.brief:
        appendix, whole = _fitted(document.appendix(), room - _size(body))
    parts = [verdict, body, appendix and _FOLD.format(appendix), "" if whole else _CUT, ending]
    return "\n\n".join(filter(None, parts))


def escaped(text: str) -> str:
    """Markdown that shows `text` as it is, and that notifies nobody."""
    text = visible(text)
    if len(text) > _LONGEST_TEXT:
        text = text[:_LONGEST_TEXT] + "..."
    return _SPECIAL.sub(
        lambda found: f"`{found[1]}`" if found[1] else _ENTITIES.get(found[0], "\\" + found[0]), text
    )


def _size(text: str) -> int:
    return len(text.encode())


def _fitted(blocks: Sequence[Block], room: int) -> tuple[str, bool]:
    """As much as fits, cutting the longest tables first, and whether that is everything."""
    pieces: list[_Piece] = []
    whole, spent = True, 0
    for block in blocks:
        piece, complete = _piece(block, room)
        spent += _size(piece.text(_FEWEST_ROWS)) + 2
        whole &= complete and spent <= room
        if spent > room:
            break
        pieces.append(piece)

    def text(most_rows: int) -> str:
        return "\n\n".join(piece.text(most_rows) for piece in pieces)

    longest = max((len(piece.rows) for piece in pieces), default=0)
    if _size(text(longest)) <= room:
        return text(longest), whole
    extra = bisect_right(range(_FEWEST_ROWS + 1, longest), room, key=lambda rows: _size(text(rows)))
    return text(_FEWEST_ROWS + extra), False


def _piece(block: Block, room: int) -> tuple[_Piece, bool]:
    if isinstance(block, Heading):
        return _Piece("#### " + re.sub("#$", r"\\#", escaped(block.text))), True
    if isinstance(block, Table):
        rule = "|".join("--:" if side == ">" else "---" for side in block.align.ljust(len(block.columns)))
        rows = _within(map(_row, block.rows), room)
        left = len(block.rows) - len(rows)
        return _Piece(f"{_row(block.columns)}\n|{rule}|", rows, block.omitted + left), not left
    if isinstance(block, Code):
        fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", block.text))])
        lines = [row[: 4 * _LONGEST_TEXT] for row in visible_lines(block.text)]
        return _Piece(fence, lines, foot="\n" + fence), True
    sentence = "".join(map(_cell, _merged(block.parts))).strip()
    return _Piece(_OPENS_A_BLOCK.sub(r"\1\\\2", sentence)), True


def _merged(parts: Sequence[Cell]) -> list[Cell]:
    """Neighbouring plain parts as one, so that no mention forms across their boundary."""
    merged: list[Cell] = []
    for part in parts:
        if merged and isinstance(part, str) and isinstance(merged[-1], str):
            merged[-1] += part
        else:
            merged.append(part)
    return merged


def _within(rows: Iterable[str], room: int) -> list[str]:
    kept = []
    for row in rows:
        room -= len(row)
        if room < 0:
            break
        kept.append(row)
    return kept


def _row(cells: Sequence[Cell]) -> str:
    return f"| {' | '.join(map(_cell, cells))} |"


def _cell(cell: Cell) -> str:
    span = as_span(cell)
    text = escaped(span.text)
    if span.link and span.link.startswith(("https://", "http://")):
        address = quote(span.link, safe="%/:?=&#@,+;~", errors="replace").replace("&", "&amp;")
        text = f"[{text}]({address})"
    if span.tone in ("bad", "strong") and text.strip():
        return f"<b>{text}</b>"  # asterisks fail next to spaces and punctuation
    return text
