"""What a reader is given: a file, and what the user has said about it."""

import io
import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from math import nan
from pathlib import Path
from typing import Any

import msgspec

from trueup.errors import InputError
from trueup.timing.measurement import Results


class UndescribedTableError(InputError):
    """A table of numbers that does not say what they are."""


class Options(msgspec.Struct, frozen=True, kw_only=True):
    select: Sequence[str] = ()  # KEY=TEXT or TEXT, to choose among revisions, GPUs and the like
    metrics: Sequence[str] = ()  # by name, or "all"; each format's main metrics if empty
    unit: str | None = None  # for a table that does not say
    parameters: Sequence[str] = ()  # the parameter columns of a table that does not show them
    decimal: str | None = None  # the decimal mark of a table that does not show it

    def choice(self, key: str, default: str) -> str:
        values = (word.partition("=")[2] for word in self.select if word.startswith(f"{key}="))
        return next(values, default)

    def wants(self, metric: str) -> bool:
        """Whether a metric that is left out by default was asked for."""
        return metric in self.metrics or "all" in self.metrics


class Source:
    def __init__(self, path: Path, data: bytes, options: Options) -> None:
        self.path, self.data, self.options = path, data, options

    @cached_property
    def text(self) -> str:
        return io.TextIOWrapper(io.BytesIO(self.data), json.detect_encoding(self.data)).read()

    @cached_property
    def json(self) -> Any:
        """The document, or None if the file is not JSON."""
        try:
            return msgspec.json.decode(self.data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            if not self.text.lstrip().startswith(("{", "[")):
                return None
        try:
            return json.loads(self.text)  # slower, but it takes the bare NaN that harnesses write
        except json.JSONDecodeError:
            return None

    def has(self, *keys: str) -> bool:
        return isinstance(self.json, dict) and all(key in self.json for key in keys)

    def beside(self, path: Path) -> Any:
        """The JSON of a companion file."""
        document = Source(path, path.read_bytes(), self.options).json
        if document is None:
            raise InputError(f"{path} is not valid JSON")
        return document


class Format(msgspec.Struct, frozen=True):
    """A benchmark format. Pass your own to `trueup.compare(..., formats=[...])`."""

    name: str
    recognises: Callable[[Source], object]
    read: Callable[[Source], Results]


def number(value: Any) -> float:
    """A figure that may be null, or written as text."""
    return nan if value is None else float(value)


def labels(values: Mapping[str, Any]) -> dict[str, str]:
    """An environment, without what is not known."""
    return {key: str(value) for key, value in values.items() if value not in (None, "", "Unknown")}
