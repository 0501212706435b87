"""Outputs on their way from a worker to the judge: raw elements in shared memory, described by JSON."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec import Struct

from trueup.arrays.adopt import as_array, is_plain
from trueup.arrays.array import Array
from trueup.arrays.dtypes import dtype_of
from trueup.runner.shared import Parcel, pack


class Leaf(Struct, frozen=True):
    name: str
    dtype: str  # or "none", "str" or "bytes"
    shape: tuple[int, ...] = ()


class Exports(Struct, frozen=True):
    leaves: list[Leaf]
    parcel: Parcel

    def values(self) -> dict[str, Any]:
        """The leaves by name: arrays that lie in the shared memory, and plain values."""
        return {
            leaf.name: _value(leaf, part) for leaf, part in zip(self.leaves, self.parcel.parts(), strict=True)
        }


def export(leaves: Mapping[str, Any]) -> Exports:
    described, elements = [], []
    for name, value in leaves.items():
        if is_plain(value):
            kind = "none" if value is None else "str" if isinstance(value, str) else "bytes"
            described.append(Leaf(name, kind))
            content = value.encode(errors="surrogatepass") if kind == "str" else value or b""
            elements.append(np.frombuffer(content, np.uint8))
        else:
            array = as_array(value)
            described.append(Leaf(name, array.dtype.name, array.shape))
            elements.append(array.stored())
    return Exports(described, pack(elements))


def _value(leaf: Leaf, part: Any) -> Any:
    if leaf.dtype == "none":
        return None
    if leaf.dtype in ("str", "bytes"):
        return part.tobytes() if leaf.dtype == "bytes" else part.tobytes().decode(errors="surrogatepass")
    dtype = dtype_of(leaf.dtype)
    return Array(part.view(dtype.storage).reshape(leaf.shape), dtype)
