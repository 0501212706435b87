"""Callables from the caller's process, made ready for workers."""

import inspect
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

import cloudpickle

from trueup.runner import frozen, libraries
from trueup.runner.activity import WorkerError
from trueup.runner.sources import Code, FrozenSource
from trueup.runner.worker.knobs import Knobs
from trueup.runner.worker.session import Session, Task
from trueup.runner.workers import Workers
from trueup.timing.paired_sampling import SIDES

_INHERITED = ("environment", "import path", "working folder", "cores")  # templates start with these


class UnshippableError(Exception):
    pass


def ship(sides: tuple[Code, Code]) -> FrozenSource:
    """The modules that define the callables travel by value if they can.

    That way workers see their globals as they are now, and run no script a second time.
    """
    users = {module for module in sys.modules.copy().values() if _is_users(module)}
    unimportable = {module for module in users if not _importable(module)}
    homes = {
        _home(value) for side in sides for value in (side.function, side.inputs, side.check, side.backend)
    }
    with suppress(Exception):
        return _frozen(sides, unimportable | users.intersection(homes))
    try:
        return _frozen(sides, unimportable)
    except Exception as error:
        raise UnshippableError(str(error)) from error


def confirm_arrival(source: FrozenSource, workers: Workers) -> None:
    """What pickles may still not load, and that must not be taken for a fault of the candidate."""
    try:
        with workers.worker(libraries.startup_variables()) as worker:
            for side in SIDES:
                worker.ask(Session.load, Task(source), side)
    except WorkerError as error:
        if not error.failure.timed_out:
            raise UnshippableError(str(error)) from error


def libraries_in(source: FrozenSource) -> list[str]:
    recipes = b"".join(side.parts()[0].tobytes() for side in source.sides)
    return [name for name in libraries.imported() if name.encode() in recipes]


def _frozen(sides: tuple[Code, Code], by_value: Iterable[ModuleType]) -> FrozenSource:
    settings = {name: value for name, value in Knobs().read().items() if name not in _INHERITED}
    with _pickled_by_value(by_value):
        return FrozenSource((frozen.freeze(sides[0]), frozen.freeze(sides[1])), settings)


@contextmanager
def _pickled_by_value(modules: Iterable[ModuleType]) -> Iterator[None]:
    added = [
        module for module in modules if module.__name__ not in cloudpickle.list_registry_pickle_by_value()
    ]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def _is_users(module: Any) -> bool:
    path = vars(module).get("__file__") if type(module) is ModuleType else None
    named = isinstance(path, str) and path.endswith(".py") and sys.modules.get(module.__name__) is module
    return named and libraries.is_users(path)


def _importable(module: ModuleType) -> bool:
    """Whether a new process would find this very file by its name. For test modules it often would not."""
    folders = None
    for part in module.__name__.split("."):
        spec = PathFinder.find_spec(part, folders) or (None if folders is not None else _hooked(part))
        if spec is None:
            return False
        folders = list(
            getattr(spec.submodule_search_locations, "_path", spec.submodule_search_locations) or ()
        )
    return bool(spec and spec.origin == module.__file__)


def _hooked(name: str) -> Any:
    """What the import hook of an editable install finds."""
    finders = (finder for finder in sys.meta_path if "editable" in repr(finder).lower())
    return next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)


def _home(value: Any) -> ModuleType | None:
    while isinstance(value, partial):
        value = value.func
    return inspect.getmodule(value) if callable(value) else None
