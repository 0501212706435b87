"""How arrays are cut into tiles. The cut follows the shape alone, so threads cannot change a result."""

from functools import lru_cache

from trueup.arrays.array import Shape, Tile

TILE = 2**17  # elements; a tile stays in the second-level cache

_PANEL = 8192  # columns in a tile, unless there are too few rows to fill it
_SHORTEST_ROW = 16


@lru_cache(256)
def runs(size: int) -> tuple[Tile, ...]:
    """An array taken as one row."""
    return tuple(Tile(start, 1, length, length) for start, length in _pieces(size, TILE))


@lru_cache(256)
def matrix_tiles(shape: Shape, size: int) -> tuple[Tile, ...]:
    """Columns are the last axis, merged with those before it while it is short. A vector is cut into runs."""
    axes = [length for length in shape if length != 1]
    while len(axes) > 2 and axes[-1] < _SHORTEST_ROW:
        axes[-2:] = [axes[-2] * axes[-1]]
    if len(axes) < 2:
        return runs(size)
    rows, columns = size // axes[-1], axes[-1]
    panels = _pieces(columns, max(_PANEL, TILE // rows))
    return tuple(
        Tile(top * columns + left, height, width, columns)
        for top, height in _pieces(rows, TILE // panels[0][1])
        for left, width in panels
    )


def _pieces(size: int, most: int) -> list[tuple[int, int]]:
    """Starts and lengths of the fewest pieces of at most `most`. All but the last are equally long."""
    length = -(-size // -(-size // most))
    return [(start, min(length, size - start)) for start in range(0, size, length)]
