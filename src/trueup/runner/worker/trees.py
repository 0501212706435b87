"""The arrays in nested arguments and outputs, taken out and put back."""

import copy
import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np


class Slot:
    """Stands where an array was."""

    shape = dtype = None


def is_array(value: Any) -> bool:
    """Of any library, and also what a compiler traces with. NumPy's scalars count as constants."""
    return hasattr(value, "shape") and hasattr(value, "dtype") and not isinstance(value, np.generic | type)


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of the tuples, lists, dicts and dataclasses, with each array changed."""
    if type(value) in (tuple, list):
        return type(value)([mapped(item, change) for item in value])
    if is_array(value):
        return change(value)
    if isinstance(value, tuple):  # a named tuple, or one of torch's
        items = [mapped(item, change) for item in value]
        return getattr(value, "_make", type(value))(items)
    if isinstance(value, dict):
        twin = copy.copy(value)
        for key, item in value.items():
            twin[key] = mapped(item, change)
        return twin
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        record = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(record, field.name, mapped(getattr(value, field.name), change))
        return record
    return value


def arrays_in(value: Any) -> list[Any]:
    found: list[Any] = []
    mapped(value, found.append)
    return found


def refilled(value: Any, arrays: Iterable[Any]) -> Any:
    """`value`, with `arrays` in the places of its own."""
    remaining = iter(arrays)
    return mapped(value, lambda _: next(remaining))
