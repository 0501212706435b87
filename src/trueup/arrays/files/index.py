"""The index of a sharded checkpoint, whose `weight_map` says which file holds each tensor."""

from typing import Any

import msgspec

from trueup.arrays.files.file import File, natural
from trueup.arrays.files.shelf import Shelf
from trueup.errors import InputError


class _Index(msgspec.Struct):
    weight_map: dict[str, str]


def read(file: File) -> dict[str, Any]:
    if file.path in file.request.companions:
        raise InputError("is named as a shard, but is an index")
    try:
        homes = msgspec.json.decode(file.bytes.tobytes().decode("utf-8-sig"), type=_Index).weight_map
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"is not the index of a sharded checkpoint ({error})") from None
    shelf = Shelf(file.request)
    tensors: dict[str, Any] = {}
    for shard in sorted(set(homes.values())):
        held = shelf.leaves(file.companion(shard))
        if repeated := held.keys() & tensors.keys():
            raise InputError(f"tensor {min(repeated)!r} is in {shard} and in another shard; save it again")
        tensors |= held
    if lost := homes.keys() - tensors.keys():
        name = min(lost)
        raise InputError(
            f"puts tensor {name!r} in {homes[name]}, which lacks it; are they from the same save?"
        )
    return {name: tensors[name] for name in sorted(tensors, key=natural)}
