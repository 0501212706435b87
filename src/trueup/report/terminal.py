"""Documents as terminal text. The verdict comes last, where the eye rests when a command ends."""

from collections.abc import Callable, Iterator, Sequence

from rich.cells import cell_len
from rich.style import Style

from trueup.report import document_of
from trueup.report.document import (
    Block,
    Cell,
    Code,
    Heading,
    Span,
    Table,
    Tone,
    as_span,
    visible,
    visible_lines,
)
from trueup.result import Result

Paint = Callable[[str, Tone], str]

_STYLES = {
    "plain": Style(),
    "good": Style(color="green", bold=True),
    "bad": Style(color="red", bold=True),
    "doubt": Style(color="yellow", bold=True),
    "quiet": Style(dim=True),
    "strong": Style(bold=True),
}


def plain(result: Result) -> str:
    return _text(result, lambda text, _: text)


def coloured(result: Result) -> str:
    return _text(result, lambda text, tone: _STYLES[tone].render(text))


def plain_blocks(blocks: Sequence[Block]) -> str:
    return "\n".join(_lines(blocks, lambda text, _: text))


def _text(result: Result, paint: Paint) -> str:
    document = document_of(result)
    body = list(_lines(document.blocks, paint))
    verdict = paint(visible(document.verdict.text), document.verdict.tone)
    return "\n".join([*body, "", verdict] if body else [verdict])


def _lines(blocks: Sequence[Block], paint: Paint) -> Iterator[str]:
    indent = ""
    for position, block in enumerate(blocks):
        if position and (isinstance(block, Heading) or isinstance(blocks[position - 1], Table)):
            yield ""
        if isinstance(block, Heading):
            indent = "  "
            yield paint(visible(block.text), block.tone)
        elif isinstance(block, Table):
            yield from (indent + row for row in _table(block, paint))
        elif isinstance(block, Code):
            yield from (f"{indent}  {row}".rstrip() for row in visible_lines(block.text))
        else:
            yield indent + "".join(paint(visible(span.text), span.tone) for span in map(as_span, block.parts))


def _table(table: Table, paint: Paint) -> Iterator[str]:
    # Laid out here because Rich's tables wrap names and take seconds over thousands of rows.
    rows: list[Sequence[Cell]] = [[Span(name, "quiet") for name in table.columns], *table.rows]
    columns = []
    for cells, align in zip(zip(*rows, strict=True), table.align.ljust(len(table.columns), "<"), strict=True):
        spans = [as_span(cell) for cell in cells]
        texts = [visible(span.text) for span in spans]
        lengths = [len(text) if text.isascii() else cell_len(text) for text in texts]
        width = max(lengths)
        painted = (paint(text, span.tone) for text, span in zip(texts, spans, strict=True))
        gaps = [" " * (width - length) for length in lengths]
        columns.append(
            map("".join, zip(*((gaps, painted) if align == ">" else (painted, gaps)), strict=True))
        )
    yield from ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
    if table.omitted:
        yield paint(f"... and {table.omitted:,} more", "quiet")
