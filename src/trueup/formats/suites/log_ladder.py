"""The `all_close` lines of a sample, which are two thirds of a log.

As a runner writes them, they are 64 lines of one length, whatever their prefix. An output's flags then
stand in a column, which one strided slice reads. Any other layout is read line by line.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import zip_longest
from operator import itemgetter

from trueup.scores.ladder import EVERY_RUNG, LEVELS, SLOPES, Rungs, rungs, tolerance

Columns = tuple[str, ...]  # for each output, its flags in the order of _KEYS

_TAG = "[Correctness][all_close_"
_LINE = re.compile(r"(\[Correctness\]\[all_close_[^\]\n]*\]:)(.*)")
_KEY = {
    (dtype, t): _TAG + "atol_{:.2E}_rtol_{:.2E}]:".format(*tolerance(dtype, t))
    for t in LEVELS
    for dtype in SLOPES
}
_KEYS = tuple(_KEY.values())
_ROW = {key: row for row, key in enumerate(_KEYS)}  # of the four alike at t = 0, the last counts
_KEY_WIDTH = len(_KEYS[0])
_FLAGS = re.compile(r"((?: [01])*) *\n")
_LINE_ENDS = "\n" * len(_KEYS)


def cut_out(text: str) -> tuple[Columns | None, str]:
    """A sample's ladder, or None if it has none, and the text that is left to search for other tags."""
    start = text.find(_TAG)
    if start < 0:
        return None, text
    last = text.rfind(_TAG)
    stride, uneven = divmod(last - start, len(_KEYS) - 1)
    flags = _FLAGS.match(text, start + _KEY_WIDTH)
    if flags and stride and not uneven:
        end = last + flags.end() - start
        block = text[start:end]
        if text[flags.end() - 1 : end : stride] == _LINE_ENDS and _keys_at(stride)(block) == _KEYS:
            places = range(_KEY_WIDTH + 1, _KEY_WIDTH + len(flags[1]), 2)
            return tuple([block[place::stride] for place in places]), text[:start] + text[end - 1 :]
    return _line_by_line(text, start), text


def passes(columns: Columns, dtypes: list[str], equal: list[str]) -> Rungs:
    """The levels at which every output passes. A missing flag is a miss."""
    passed = EVERY_RUNG
    for output, dtype in enumerate(dtypes):
        if dtype in SLOPES:
            passed &= _passes(columns[output], dtype) if output < len(columns) else 0
        elif equal[output : output + 1] != ["1"]:
            return 0
    return passed


@lru_cache(maxsize=4096)
def _passes(column: str, dtype: str) -> Rungs:
    return rungs(t for t in LEVELS if column[_ROW[_KEY[dtype, t]]] == "1")


@lru_cache(maxsize=256)
def _keys_at(stride: int) -> Callable[[str], tuple[str, ...]]:
    return itemgetter(*(slice(row * stride, row * stride + _KEY_WIDTH) for row in range(len(_KEYS))))


def _line_by_line(text: str, start: int) -> Columns | None:
    flags = dict(_LINE.findall(text, start))
    if not flags:
        return None
    rows = [_row(flags.get(key, "")) for key in _KEYS]
    return tuple(map("".join, zip_longest(*rows, fillvalue="0")))


@lru_cache(maxsize=1024)
def _row(flags: str) -> str:
    return "".join("1" if flag == "1" else "0" for flag in flags.split())
