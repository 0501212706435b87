"""Array files and folders, opened lazily. `table.py` lists the formats, and each has one reader here."""

import operator
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from trueup.arrays.array import Deferred, Shape
from trueup.arrays.dtypes import dtype_of
from trueup.arrays.files.file import MissingDType, Request, naming
from trueup.arrays.files.safetensors import save
from trueup.arrays.files.table import read_file
from trueup.errors import InputError

__all__ = ["MissingDType", "load", "save"]


def load(path: str | os.PathLike[str], dtype: object = None, shape: int | Iterable[int] | None = None) -> Any:
    """Open an array file or a folder of them, as something that `trueup.diff` takes.

    A file of one unnamed array gives that array; anything with names gives a dict. `numpy.asarray` gives an
    array's values. `dtype` and `shape` apply only to files that do not describe themselves.
    """
    path = Path(os.path.expanduser(path))
    request = Request(path, None if dtype is None else dtype_of(dtype), _shape_of(shape), set())
    with naming(path):
        is_folder = path.is_dir()
    if is_folder:
        from trueup.arrays.files.folder import read_folder

        return read_folder(path, request)
    content = read_file(path, request)
    return content.open() if isinstance(content, Deferred) else content


def _shape_of(shape: Any) -> Shape | None:
    if shape is None:
        return None
    try:
        lengths = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
        if min(lengths, default=0) >= -1 and lengths.count(-1) <= 1:
            return lengths
    except TypeError:
        pass
    raise InputError(f"{shape!r} is no shape; give whole lengths such as (4, 8), of which one may be -1")
