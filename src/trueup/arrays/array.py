"""Arrays as the scans read them: a tile at a time, wherever and however they are stored."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from trueup.arrays.dtypes import DType

Shape = tuple[int, ...]


class Tile(NamedTuple):
    """`rows` runs of `columns` elements, `pitch` apart, from position `start` in row-major order."""

    start: int
    rows: int
    columns: int
    pitch: int

    @property
    def span(self) -> int:
        return (self.rows - 1) * self.pitch + self.columns

    def positions(self, offsets: Any) -> Any:
        """Where in the array the tile's own elements lie. The fields may be arrays, for many tiles."""
        skipped = self.pitch - self.columns
        if not (skipped if type(skipped) is int else skipped.any()):  # type: ignore[attr-defined]
            return self.start + offsets
        return self.start + offsets + offsets // self.columns * skipped


class Array:
    """Elements in `dtype.storage`, one for each index, with any strides. Nothing here writes to them."""

    __slots__ = ("data", "dtype", "shape", "shapeless", "size")

    def __init__(self, data: NDArray[Any], dtype: DType, *, shapeless: str = "") -> None:
        self.data = data
        self.dtype = dtype
        self.shape: Shape = data.shape
        self.size: int = data.size
        self.shapeless = (
            shapeless  # the name of a raw file with no stated shape, which takes the other side's
        )

    def __repr__(self) -> str:
        return f"<trueup array: {self.dtype} {list(self.shape)}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """All the values. Types that NumPy lacks are widened, which copies."""
        values = self.dtype.values(self.stored())
        return np.array(values, dtype or (bool if self.dtype.kind == "bool" else None), copy=copy or None)

    def stored(self) -> NDArray[Any]:
        return self.data

    def with_shape(self, shape: Shape) -> "Array | None":
        """A shapeless array in `shape`, if the counts match."""
        return Array(self.data.reshape(shape), self.dtype) if math.prod(shape) == self.size else None

    def viewed_as(self, dtype: DType) -> "Array":
        """The same bits as another type of the same width."""
        return Array(self.data.view(dtype.storage.newbyteorder(self.data.dtype.byteorder)), dtype)

    def components(self) -> "Array":
        """A complex array as real numbers, with one more axis for the two parts."""
        if self.dtype.kind != "complex":
            return self
        part = self.dtype.component
        return Array(self.data[..., None].view(part.storage.newbyteorder(self.data.dtype.byteorder)), part)

    def read(self, tile: Tile) -> tuple[NDArray[Any], int]:
        """A tile's stored elements, flat, and the pitch of its rows there. Copies only if it must."""
        data = self.data
        if data.flags.c_contiguous and data.dtype.isnative:
            return data.ravel()[tile.start : tile.start + tile.span], tile.pitch
        data = np.atleast_1d(data.squeeze())
        if tile.rows == 1 or tile.pitch == tile.columns:
            boxes = list(_boxes(data, data.ndim, tile.start, tile.start + tile.span))
        elif tile.pitch == data.shape[-1]:
            row, column = divmod(tile.start, tile.pitch)
            panel = data[..., column : column + tile.columns]
            boxes = list(_boxes(panel, data.ndim - 1, row, row + tile.rows))
        else:
            starts = range(tile.start, tile.start + tile.span, tile.pitch)
            boxes = [box for start in starts for box in _boxes(data, data.ndim, start, start + tile.columns)]
        gathered, end = np.empty(tile.rows * tile.columns, self.dtype.storage), 0
        for box in boxes:
            if box.ndim > 1 and abs(box.strides[-1]) > min(map(abs, box.strides[:-1])):
                box = box.copy(order="K")  # read memory in its own order, then transpose within the cache
            gathered[end : end + box.size].reshape(box.shape)[...] = box
            end += box.size
        return gathered, tile.columns

    def read_rows(self, tile: Tile) -> NDArray[Any]:
        """A tile's stored elements as a matrix."""
        flat, pitch = self.read(tile)
        return np.ndarray(
            (tile.rows, tile.columns), flat.dtype, flat.data, strides=(pitch * flat.itemsize, flat.itemsize)
        )

    def take(self, positions: NDArray[np.intp]) -> NDArray[Any]:
        """The values at these row-major positions."""
        return self.dtype.values(self._pick(positions))

    def item(self, position: int) -> Any:
        """The value at one position, as a Python number."""
        if type(self) is Array and self.dtype.name != "complex32":  # a tenth of the time of `take`
            value = self.data.item(position)
            value = (
                self.dtype.table.item(value) if self.dtype.decode or self.dtype.name == "bfloat16" else value
            )
        else:
            value = self.take(np.array([position])).item()
        return int(value) if self.dtype.is_whole else value

    def sample(self, positions: NDArray[np.intp]) -> "Array":
        return Array(self._pick(positions), self.dtype)

    def _pick(self, positions: NDArray[np.intp]) -> NDArray[Any]:
        data = self.data
        return (
            data.ravel()[positions]
            if data.flags.c_contiguous
            else data[np.unravel_index(positions, self.shape)]
        )


class PackedArray(Array):
    """4-bit elements, two to a byte with the low nibble first. Rows are not padded."""

    __slots__ = ()

    def __init__(self, data: NDArray[np.uint8], dtype: DType, shape: Shape, *, shapeless: str = "") -> None:
        super().__init__(data.reshape(-1), dtype, shapeless=shapeless)
        self.shape = shape
        self.size = math.prod(self.shape)

    def stored(self) -> NDArray[Any]:
        return self._run(0, self.size).reshape(self.shape)

    def with_shape(self, shape: Shape) -> Array | None:
        fits = (math.prod(shape) + 1) // 2 == self.data.size
        return PackedArray(self.data, self.dtype, shape) if fits else None

    def viewed_as(self, dtype: DType) -> Array:
        return PackedArray(self.data, dtype, self.shape)

    def read(self, tile: Tile) -> tuple[NDArray[Any], int]:
        if tile.rows == 1 or tile.pitch == tile.columns:
            return self._run(tile.start, tile.span), tile.pitch
        if tile.start % 2 == tile.pitch % 2 == tile.columns % 2 == 0:
            rows = self.data.reshape(-1, tile.pitch // 2)[tile.start // tile.pitch :][: tile.rows]
            return _nibbles(rows[:, tile.start % tile.pitch // 2 :][:, : tile.columns // 2]), tile.columns
        starts = range(tile.start, tile.start + tile.span, tile.pitch)
        return np.concatenate([self._run(start, tile.columns) for start in starts]), tile.columns

    def _pick(self, positions: NDArray[np.intp]) -> NDArray[Any]:
        return np.asarray(self.data[positions // 2] >> (positions % 2 * 4) & 15, np.uint8)

    def _run(self, start: int, count: int) -> NDArray[np.uint8]:
        return _nibbles(self.data[start // 2 : (start + count + 1) // 2])[start % 2 :][:count]


class DerivedArray(Array):
    """`formula` applied to other arrays' values, a tile at a time."""

    __slots__ = ("formula", "sources")

    def __init__(self, formula: Callable[..., Any], dtype: DType, *sources: Array) -> None:
        super().__init__(np.empty(0, dtype.storage), dtype)
        self.shape, self.size = sources[0].shape, sources[0].size
        self.formula = formula
        self.sources = sources

    def read(self, tile: Tile) -> tuple[NDArray[Any], int]:
        values = (source.dtype.values(source.read_rows(tile)) for source in self.sources)
        return self._apply(values).ravel(), tile.columns

    def _pick(self, positions: NDArray[np.intp]) -> NDArray[Any]:
        return self._apply(source.take(positions) for source in self.sources)

    def _apply(self, values: Iterator[NDArray[Any]]) -> NDArray[Any]:
        with np.errstate(all="ignore"):
            return np.asarray(self.formula(*values), self.dtype.storage)


class Deferred(Struct, frozen=True):
    """An array that is opened only while it is judged, so that a folder does not hold every file open."""

    open: Callable[[], Array]


def _nibbles(packed: NDArray[np.uint8]) -> NDArray[np.uint8]:
    pairs = packed.astype(np.uint16).ravel()
    pairs |= pairs << 4
    pairs &= 0x0F0F
    return pairs.astype("<u2", copy=False).view(np.uint8)


def _boxes(data: NDArray[Any], axes: int, start: int, stop: int) -> Iterator[NDArray[Any]]:
    """Views that cover positions `start` to `stop`, counted in row-major order over the first `axes` axes."""
    inner = math.prod(data.shape[1:axes])
    first, last = -(-start // inner), stop // inner
    if first > last:
        yield from _boxes(data[last], axes - 1, start - last * inner, stop - last * inner)
        return
    if start < first * inner:
        yield from _boxes(data[first - 1], axes - 1, start % inner, inner)
    if first < last:
        yield data[first:last]
    if stop > last * inner:
        yield from _boxes(data[last], axes - 1, 0, stop % inner)


def zeros_like(array: Array) -> Array:
    return Array(np.broadcast_to(np.zeros((), array.dtype.storage), array.shape), array.dtype)
