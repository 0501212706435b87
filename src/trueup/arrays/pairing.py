"""The outputs of all sides, lined up by name."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from trueup.arrays.adopt import as_array, is_plain
from trueup.arrays.array import Array
from trueup.arrays.nested import LONE_NAME, leaves
from trueup.arrays.standards.base import Sides
from trueup.errors import InputError

_NAMES_SHOWN = 5


def lone_pair(reference: Any, candidate: Any) -> Sides | None:
    """Two NumPy arrays or torch tensors need no lining up, which would be a fifth of a small call."""
    if type(reference).__name__ in ("ndarray", "Tensor") and type(candidate).__name__ in (
        "ndarray",
        "Tensor",
    ):
        return Sides(as_array(reference), as_array(candidate))
    return None


class Pairing:
    __slots__ = ("_nudged", "_precise", "_third", "candidates", "named", "notes", "references")

    def __init__(
        self, reference: Any, candidate: Any, precise: Any, third: Any, nudged: Sequence[Any]
    ) -> None:
        self.notes: tuple[str, ...] = ()
        self.named = False  # whether a side gave its outputs names, as dumps of layers do
        self.references, self.candidates = (
            self._open(reference, "reference"),
            self._open(candidate, "candidate"),
        )
        if self.named:
            self.references = _under_name_of(self.candidates, self.references)
            self.candidates = _under_name_of(self.references, self.candidates)
        self._precise = None if precise is None else self._beside(precise, "precise run")
        self._third = None if third is None else self._beside(third, "third")
        self._nudged = [self._beside(run, "nudged run") for run in nudged]

    def names(self) -> list[str]:
        """The reference's in order, then the candidate's own. None on both sides is no output."""
        references, candidates = self.references, self.candidates
        return [
            name
            for name in references | candidates
            if not (references.get(name, 0) is None and candidates.get(name, 0) is None)
        ]

    def sides(self, name: str) -> Sides:
        reference, candidate = as_array(self.references[name]), as_array(self.candidates[name])
        if reference.shapeless or candidate.shapeless:
            # Where both are raw, the one that is not packed knows whether the count is odd.
            if reference.dtype.bits == 4 or not candidate.shapeless:
                reference = _shaped_like(candidate, reference)
            candidate = _shaped_like(reference, candidate)
        if self._precise is None and self._third is None:
            return Sides(reference, candidate)
        precise = _companion(self._precise, name, reference, "precise run")
        nudged = (_companion(run, name, reference, "nudged run") for run in self._nudged)
        third = _companion(self._third, name, reference, "third")
        return Sides(reference, candidate, precise, third, tuple(run for run in nudged if run))

    def _open(self, side: Any, role: str) -> dict[str, Any]:
        if isinstance(side, str | os.PathLike):
            from trueup.arrays.files import load

            side = load(side)
        if left_out := getattr(side, "left_out", ()):
            shown = ", ".join(left_out[:_NAMES_SHOWN]) + (", ..." if len(left_out) > _NAMES_SHOWN else "")
            self.notes += (f"not arrays, so left out of the {role}: {shown}",)
        self.named |= isinstance(side, Mapping)
        return leaves(side)

    def _beside(self, side: Any, role: str) -> dict[str, Any]:
        found = self._open(side, role)
        if len(found) == len(self.references) == 1 and LONE_NAME in (*found, *self.references):
            return dict(zip(self.references, found.values(), strict=True))
        if found.keys().isdisjoint(self.references):
            raise InputError(f"the {role} has none of the reference's outputs")
        return found


def _under_name_of(other: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """A lone array with no name, as in a .npy file, pairs with the only array of the other side."""
    if len(other) == 1 and list(own) == [LONE_NAME]:
        return dict.fromkeys(other, own[LONE_NAME])
    return own


def _shaped_like(other: Array, own: Array) -> Array:
    return (own.with_shape(other.shape) if own.shapeless else None) or own


def _companion(side: dict[str, Any] | None, name: str, reference: Array, role: str) -> Array | None:
    if side is None or is_plain(side.get(name)):
        return None
    array = _shaped_like(reference, as_array(side[name]))
    if array.shape != reference.shape:
        raise InputError(f"the {role} has shape {list(array.shape)}, the reference {list(reference.shape)}")
    return array
