"""Nested outputs as a flat table of named leaves."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from trueup.errors import InputError

LONE_NAME = "output"


def leaves(value: object) -> dict[str, Any]:
    """The leaves of tuples, lists, dicts and dataclasses, by paths such as `output[0]` or `state.keys[1]`.

    A list that holds only Python numbers of one type, or equal rows of them, is one leaf: an array.
    """
    found: dict[str, Any] = {}
    try:
        for name, leaf in _walk(value, ""):
            if name in found:
                raise InputError(f"two outputs are both called {name!r}; rename one")
            found[name] = leaf
    except RecursionError:
        raise InputError("the outputs are nested too deeply, or contain themselves") from None
    return found


def _walk(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if (fields := _named_fields(value)) is not None:
        for key, item in fields:
            yield from _walk(item, f"{path}.{key}" if path else str(key))
    elif isinstance(value, tuple | list) and not _number_layout(value):
        for position, item in enumerate(value):
            yield from _walk(item, f"{path or LONE_NAME}[{position}]")
    else:
        yield path or LONE_NAME, value


def _named_fields(value: Any) -> Any:
    if isinstance(value, Mapping):
        return value.items()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return None


def _number_layout(value: Any) -> tuple[Any, ...] | None:
    """The lengths and number type of a list that is really an array."""
    if type(value) is not list or not value:
        return None
    types = set(map(type, value))
    if len(types) == 1 and types <= {bool, int, float, complex}:
        return len(value), *types
    rows = set(map(_number_layout, value)) if types == {list} else {None}
    return (len(value), *rows) if len(rows) == 1 and None not in rows else None
