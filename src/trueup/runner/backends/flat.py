"""Compilers that work ahead of time want a function from arrays to arrays. All else becomes a constant."""

import hashlib
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle

from trueup.runner import frozen
from trueup.runner.backends.interface import Function, Job, UnsupportedError
from trueup.runner.worker.arguments import spread
from trueup.runner.worker.trees import Slot, arrays_in, mapped, refilled

_LAYOUT = "outputs.pickle"


def signature(inputs: Any, kept: frozen.Kept | None) -> str:
    """Equal for inputs that one compiled function can take."""
    digest = hashlib.sha256()
    for part in frozen.dismantle(mapped(inputs, lambda array: f"{array.dtype}{tuple(array.shape)}"), kept):
        digest.update(part.data)
    return digest.hexdigest()


def flattened(function: Function, job: Job) -> Function:
    """`function` for a compiler to trace. Tracing it saves how its outputs are nested."""

    def flat(*arrays: Any) -> tuple[Any, ...]:
        positional, keywords = spread(refilled(job.inputs, arrays))
        result = function(*positional, **keywords)
        if not (outputs := arrays_in(result)):
            raise UnsupportedError("the reference returns no array, and this backend needs one")
        (job.folder / _LAYOUT).write_bytes(cloudpickle.dumps(mapped(result, lambda _: Slot())))
        return tuple(outputs)

    return flat


def nested(flat: Callable[[Sequence[Any]], Sequence[Any]], job: Job) -> Function:
    """The compiled function, called as the reference is. The usual case is kept short: it is timed."""
    layout = pickle.loads((job.folder / _LAYOUT).read_bytes())
    example, named = spread(job.inputs)
    plain = not named and list(map(id, example)) == list(map(id, arrays_in(example)))
    lone = isinstance(layout, Slot)

    def candidate(*positional: Any, **keywords: Any) -> Any:
        outputs = flat(positional if plain else arrays_in((positional, keywords)))
        return outputs[0] if lone else refilled(layout, outputs)

    return candidate
