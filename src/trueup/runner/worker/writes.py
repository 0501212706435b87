"""What a kernel wrote to its arguments."""

from collections.abc import Sequence
from typing import Any

from trueup.arrays.adopt import as_array, is_plain
from trueup.arrays.nested import leaves
from trueup.errors import InputError
from trueup.runner import frozen
from trueup.runner.shared import Parcel, aligned_copy


class Watched:
    """A copy of frozen inputs that can tell whether anything in it, an array or not, was changed."""

    def __init__(self, inputs: Parcel, kept: frozen.Kept | None) -> None:
        recipe, *self._pristine = inputs.parts()
        self._blocks = [aligned_copy(block) for block in self._pristine]
        self._kept = kept
        self.value = frozen.assemble(recipe, self._blocks, kept)
        self._recipe = self._recipe_now()

    def touched(self) -> bool:
        try:
            return self._recipe_now() != self._recipe or not frozen.same_parts(self._blocks, self._pristine)
        except Exception:  # the kernel hung something on its inputs that cannot be frozen
            return True

    def _recipe_now(self) -> bytes:
        return frozen.dismantle(self.value, self._kept)[0].tobytes()


def changed(before: Any, after: Any) -> list[str]:
    """The names of the arrays that changed, such as `inputs[1]`."""
    old, new = leaves({"inputs": before}), leaves({"inputs": after})
    return [
        name
        for name, leaf in new.items()
        if is_array(leaf) and (name not in old or _content(leaf) != _content(old[name]))
    ]


def named(inputs: Any, names: Sequence[str]) -> dict[str, Any]:
    found = leaves({"inputs": inputs})
    return {name: found[name] for name in names if name in found}


def is_array(leaf: Any) -> bool:
    try:
        return not is_plain(leaf) and as_array(leaf) is not None
    except InputError:
        return False


def _content(leaf: Any) -> bytes:
    return as_array(leaf).stored().tobytes()
