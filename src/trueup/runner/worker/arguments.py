"""What a case's `inputs` may be, and how its result is passed to a kernel."""

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from trueup.runner.worker.seeds import seed_globals


class Arguments(NamedTuple):
    positional: tuple[Any, ...]
    keywords: dict[str, Any]


def spread(inputs: Any) -> Arguments:
    """A tuple or list is passed by position, a dict by keyword, and anything else as the one argument."""
    if isinstance(inputs, tuple | list):
        return Arguments(tuple(inputs), {})
    if isinstance(inputs, Mapping) and all(isinstance(key, str) for key in inputs):
        return Arguments((), dict(inputs))
    return Arguments(() if inputs is None else (inputs,), {})


def draw(inputs: Any, parameters: Mapping[str, Any], seed: int, number: int) -> Any:
    """One draw of inputs: the result of the function, or the fixed values that stand in its place."""
    if not callable(inputs):
        return inputs
    seed_globals(seed, number, 1)
    rng = np.random.default_rng([seed, number])
    place = _place_for_rng(inputs, parameters)
    if place is None:
        drawn = inputs(**parameters)
    elif place.kind in (place.POSITIONAL_ONLY, place.VAR_POSITIONAL):
        drawn = inputs(rng, **parameters)
    else:
        drawn = inputs(**parameters, **{place.name: rng})
    return tuple(drawn) if inspect.isgenerator(drawn) else drawn


def _place_for_rng(inputs: Any, parameters: Mapping[str, Any]) -> inspect.Parameter | None:
    """The argument called `rng`, or else the first, if nothing else fills it."""
    places = inspect.signature(inputs).parameters
    if "rng" in places and "rng" not in parameters:
        return places["rng"]
    first = next(iter(places.values()), None)
    if first and first.name not in parameters and first.default is first.empty:
        return None if first.kind is first.VAR_KEYWORD else first
    return None
