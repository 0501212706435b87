"""A side that also runs its backward pass, and returns the gradients beside its outputs."""

import sys
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from trueup.arrays.nested import leaves
from trueup.errors import InputError
from trueup.runner.worker.trees import arrays_in, is_array, mapped, refilled
from trueup.runner.worker.weights import weights_of

OF_WEIGHTS = "grad.weights."

_NO_GRADIENT = "no output depends differentiably on an input or a weight, so there is no gradient to judge"


class WithGradients:
    """Each output gets the same random gradient from above, on both sides and in every dtype."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._weights: dict[str, Any] | None = None
        self._upstream: dict[Any, Any] = {}

    def __call__(self, *positional: Any, **keywords: Any) -> dict[str, Any]:
        given = positional, keywords
        torch = sys.modules.get("torch")
        if torch and any(map(torch.is_tensor, arrays_in(given))):
            output, gradients = self._by_torch(torch, given)
        elif jax := sys.modules.get("jax"):
            output, gradients = self._by_jax(jax, given)
        else:
            raise InputError("gradients need inputs that are torch tensors, or a JAX reference")
        return {"output": output, "grad": gradients}

    def _by_torch(self, torch: Any, given: Any) -> tuple[Any, dict[str, Any]]:
        marked = any(getattr(array, "requires_grad", False) for array in arrays_in(given))

        def leaf(array: Any) -> Any:
            if not (torch.is_tensor(array) and (array.is_floating_point() or array.is_complex())):
                return array
            return array.detach().requires_grad_(array.requires_grad or not marked)

        positional, keywords = given = mapped(given, leaf)
        with torch.enable_grad():
            output = self._function(*positional, **keywords)
        if self._weights is None:  # after a call, since some modules make theirs only then
            self._weights = {f"weights.{name}": one for name, one in weights_of(self._function).items()}
        sources, results = _tracked(_named_inputs(given) | self._weights), _tracked(leaves(output))
        if not (sources and results):
            raise InputError(_NO_GRADIENT)
        upstream = [
            self._from_above(name, one, lambda values, like: torch.from_numpy(values).to(like))
            for name, one in results.items()
        ]
        gradients = torch.autograd.grad(
            list(results.values()), list(sources.values()), upstream, materialize_grads=True
        )
        return output, dict(zip(sources, gradients, strict=True))

    def _by_jax(self, jax: Any, given: Any) -> tuple[Any, dict[str, Any]]:
        def floats(named: dict[str, Any]) -> dict[str, Any]:
            arrays = {name: one for name, one in named.items() if is_array(one)}
            return {name: one for name, one in arrays.items() if jax.dtypes.issubdtype(one.dtype, np.inexact)}

        def convert(values: Any, like: Any) -> Any:
            with jax.ensure_compile_time_eval():  # it is kept, so it must not belong to a trace
                return jax.numpy.asarray(values, like.dtype)

        inputs, outputs = {name: one for name, one in _named_inputs(given).items() if is_array(one)}, []

        def forward(sources: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
            positional, keywords = refilled(given, (inputs | sources).values())
            outputs.append(self._function(*positional, **keywords))
            return floats(leaves(outputs[0])), arrays_in(outputs[0])

        results, backward, arrays = jax.vjp(forward, floats(inputs), has_aux=True)
        [gradients] = backward({name: self._from_above(name, one, convert) for name, one in results.items()})
        if not (results and gradients):
            raise InputError(_NO_GRADIENT)
        return refilled(outputs[0], arrays), gradients

    def _from_above(self, name: str, output: Any, convert: Callable[[Any, Any], Any]) -> Any:
        """Eighths from -2 to 2, but not 0: even 8-bit floats hold most of them exactly."""
        key = name, tuple(output.shape), output.dtype
        if key not in self._upstream:
            steps = np.random.default_rng(zlib.crc32(name.encode())).integers(-16, 16, key[1], np.int8)
            self._upstream[key] = convert(np.asarray((steps + (steps >= 0)) / np.float32(8)), output)
        return self._upstream[key]


def _named_inputs(given: Any) -> dict[str, Any]:
    positional, keywords = given
    return leaves({"inputs": keywords or positional})


def _tracked(named: dict[str, Any]) -> dict[str, Any]:
    return {name: one for name, one in named.items() if getattr(one, "requires_grad", False)}
