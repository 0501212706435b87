"""The torch modules and weights that a callable holds or refers to."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from trueup.runner import libraries
from trueup.runner.worker.widening import names_used


def weights_of(function: Any) -> dict[str, Any]:
    """A lone module's weights go by their own names, so that the sides may call it differently."""
    torch = sys.modules["torch"]
    holders = {name: one for name, one in _holders(function, torch) if _trainable(one, torch)}
    modules = sum(isinstance(holder, torch.nn.Module) for holder in holders.values())
    found = {}
    for variable, holder in holders.items():
        if torch.is_tensor(holder):
            found[variable] = holder
        else:
            found |= {
                name.replace("_orig_mod.", ""): weight  # what torch.compile adds
                for name, weight in holder.named_parameters(variable if modules > 1 else "")
            }
    return found


def modules_in(function: Any) -> list[Any]:
    torch = sys.modules["torch"]
    return [one for _, one in _holders(function, torch) if not torch.is_tensor(one)]


def _trainable(holder: Any, torch: Any) -> bool:
    return any(one.requires_grad for one in ([holder] if torch.is_tensor(holder) else holder.parameters()))


def _holders(function: Any, torch: Any) -> Iterator[tuple[str, Any]]:
    return (
        (name, one) for name, one in reachable(function) if isinstance(one, torch.nn.Module | torch.Tensor)
    )


def reachable(value: Any, name: str = "", seen: set[int] | None = None) -> Iterator[tuple[str, Any]]:
    """The value and all that it refers to, short of what lies inside modules, by variable."""
    seen = set() if seen is None else seen
    if id(value) not in seen:
        seen.add(id(value))
        yield name, value
        if not isinstance(value, sys.modules["torch"].nn.Module):
            for inner, item in _references(name, value):
                yield from reachable(item, inner, seen)


def _references(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list | tuple | dict):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        yield from ((f"{name}[{key}]", item) for key, item in items)
    elif isinstance(value, MethodType):
        yield name, value.__self__
    elif isinstance(value, partial):
        yield from [(name, value.func), (name, value.args), *value.keywords.items()]
    elif isinstance(value, FunctionType):
        if hasattr(value, "__wrapped__"):
            yield name, value.__wrapped__
        if libraries.is_users(value.__code__.co_filename):
            for variable, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
                with suppress(ValueError):  # an empty cell
                    yield variable, cell.cell_contents
            yield from ((one, value.__globals__.get(one)) for one in names_used(value.__code__))
    elif callable(value) and not isinstance(value, type):
        yield from getattr(value, "__dict__", {}).items()
