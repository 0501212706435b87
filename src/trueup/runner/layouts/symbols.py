"""What a Python file defines, as far as can be told without running it."""

import symtable
import warnings
from importlib.util import decode_source

_MAKES_NAMES = (b"import *", b"globals()", b"__getattr__", b"exec(", b"setattr(")


def certain(source: bytes) -> set[str] | None:
    """All the names at the top level, or None if only running the file can tell."""
    return None if any(trick in source for trick in _MAKES_NAMES) else written(source)


def written(source: bytes) -> set[str] | None:
    """The names that the top level binds in plain sight, or None if the file does not parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            table = symtable.symtable(decode_source(source), "case", "exec")
    except (SyntaxError, ValueError):
        return None
    return {
        symbol.get_name()
        for symbol in table.get_symbols()
        if symbol.is_local() or symbol.is_declared_global()
    }
