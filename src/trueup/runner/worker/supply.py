"""Inputs for timed calls, made ready outside the clock."""

from collections.abc import Sequence

from trueup.runner import frozen
from trueup.runner.shared import Bytes, Parcel, aligned_copy
from trueup.runner.worker.arguments import Arguments, spread

_MOST_COPIES = 32
_MOST_BYTES = 1 << 20


def largest_batch(inputs: Parcel, fresh: bool) -> int:
    return max(1, min(_MOST_COPIES, _MOST_BYTES // inputs.file.size)) if fresh else 1 << 16


class Supply:
    """Each side gets its own objects, laid over the same memory, so that no address can favour one.

    With `fresh`, for kernels that write to their inputs, every call on both sides gets a restored copy.
    """

    def __init__(self, inputs: Parcel, fresh: bool, kept: frozen.Kept | None) -> None:
        self._recipe, *self._pristine = inputs.parts()
        self._fresh = fresh
        self._kept = kept
        self._copies: list[list[Bytes]] = []
        self._lasting: dict[int, Arguments] = {}

    def calls(self, side: int, count: int) -> Sequence[Arguments]:
        if self._fresh:
            return [self._restored(position) for position in range(count)]
        if side not in self._lasting:
            self._lasting[side] = self._assembled(0)
        return [self._lasting[side]] * count

    def spoiled(self) -> bool:
        """Whether a kernel wrote to inputs that were expected to last."""
        return not self._fresh and not frozen.same_parts(self._memory(0), self._pristine)

    def _restored(self, position: int) -> Arguments:
        for block, original in zip(self._memory(position), self._pristine, strict=True):
            block[:] = original
        return self._assembled(position)

    def _assembled(self, position: int) -> Arguments:
        return spread(frozen.assemble(self._recipe, self._memory(position), self._kept))

    def _memory(self, position: int) -> list[Bytes]:
        if position == len(self._copies):
            self._copies.append([aligned_copy(block) for block in self._pristine])
        return self._copies[position]
