"""Tables as people save them: any usual separator and decimal mark, with titles and empty rows."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice, pairwise
from unicodedata import normalize

from msgspec import Struct

from trueup.errors import InputError
from trueup.timing.units import is_known

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30
_TITLE_LENGTH = 1 << 16
_UNIT_SUFFIX = re.compile(r"(.*?)\s*[(\[]([^()\[\]]+)[)\]]|(.+)[_ ](\S+)")
_SPACES = str.maketrans("\N{MINUS SIGN}", "-", " '\N{RIGHT SINGLE QUOTATION MARK}")
_GROUPED = r"[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}"
_NUMBER = r"[-+]?(?:(?:\d+|" + _GROUPED + r")(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?"
_NUMBERS = {
    ".": re.compile(_NUMBER.format(mark=r"\.", group=",")),
    ",": re.compile(_NUMBER.format(mark=",", group=r"\.")),
}


class Sheet(Struct, frozen=True):
    header: list[str]
    rows: list[tuple[int, list[str]]]  # with their line numbers
    separator: str


IsHeader = Callable[[list[str], list[str]], bool]  # given a row and the one after it


def has_header(text: str, is_header: IsHeader) -> bool:
    return any(_headers(text, is_header))


def read(text: str, is_header: IsHeader) -> Sheet:
    """The table under the first row that is a header."""
    separator, position, header = next(_headers(text, is_header))
    return _sheet(header, islice(_rows(text, separator), position + 1, None), separator)


def _headers(text: str, is_header: IsHeader) -> Iterator[tuple[str, int, list[str]]]:
    for separator in _SEPARATORS:
        with suppress(InputError):
            top = [cells for _, cells in islice(_rows(text[:_TITLE_LENGTH], separator), _TITLE_ROWS)]
            for position, (cells, following) in enumerate(pairwise([*top, []])):
                if is_header(cells, following):
                    yield separator, position, cells


def _rows(text: str, separator: str) -> Iterable[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [unicodedata.normalize("NFC", cell.strip()) for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from None


def _sheet(header: list[str], rows: Iterable[tuple[int, list[str]]], separator: str) -> Sheet:
    named = [position for position, name in enumerate(header) if name]
    kept = []
    for line, cells in rows:
        if cells == header or (
            cells[0].startswith(("#", "```")) and not any(cells[1:])
        ):  # joined files, comments
            continue
        if any(cells[named[-1] + 1 :]):
            raise InputError(
                f"line {line} has more cells than the header; quote text that holds {separator!r}"
            )
        kept.append((line, [cells[position] if position < len(cells) else "" for position in named]))
    return Sheet([header[position] for position in named], kept, separator)


def split_unit(heading: str) -> tuple[str, str | None]:
    """`time (ms)` and `time_ms` as a name and a unit. Only a known unit counts."""
    if found := _UNIT_SUFFIX.fullmatch(normalize("NFKC", heading)):
        name, unit = filter(lambda part: part is not None, found.groups())
        if is_known(unit) and (found[2] or unit.lower() not in ("min", "h", "b", "count")):
            return name, unit
    return heading, None


def _bare(text: str) -> str:
    return normalize("NFKC", text).translate(_SPACES)


def is_number(text: str) -> bool:
    return any(pattern.fullmatch(_bare(text)) for pattern in _NUMBERS.values())


def number_reader(
    cells: Iterable[tuple[int, str]], sheet: Sheet, mark: str | None
) -> Callable[[str], float | None]:
    """A parser for these cells, with the decimal mark that they show between them."""
    mark = mark or _decimal_mark(cells, sheet.separator)
    pattern, plain = _NUMBERS[mark], str.maketrans(mark, ".", ".,".replace(mark, ""))

    def parse(text: str) -> float | None:
        text = _bare(text)
        return float(text.translate(plain)) if pattern.fullmatch(text) else None

    return parse


def _decimal_mark(cells: Iterable[tuple[int, str]], separator: str) -> str:
    doubtful = None
    for line, text in cells:
        marks = [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(_bare(text))]
        if len(marks) == 1:
            return marks[0]
        if marks and ("," in text or ("." in text and separator == ";")):
            doubtful = doubtful or (line, text)
    if doubtful:
        raise InputError(
            f"line {doubtful[0]}: {doubtful[1]} could have a decimal mark or a thousands separator; "
            "name the decimal mark with --decimal . or --decimal ,"
        )
    return "."


def parameter_values(
    sheet: Sheet, column: int, parse: Callable[[str], float | None]
) -> dict[str, str | float]:
    """What each text in a column stands for, so that 1024, 1,024 and 1024.000000 are one benchmark."""
    texts = {cells[column] for _, cells in sheet.rows} - {""}
    numbers = {text: number for text in texts if (number := parse(text)) is not None and abs(number) < 2**53}
    are_shapes = all(re.fullmatch(r"\d+([, ]+[1-9]\d*)+", text) for text in texts)  # 128,256
    if are_shapes or len(set(numbers.values())) < len(texts):  # words, or versions such as 1.1 and 1.10
        return {text: text for text in texts}
    return {text: int(number) if number.is_integer() else number for text, number in numbers.items()}
