"""Where a case's code comes from. A source is sent to a worker, and only there is it loaded."""

import importlib.util
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import numpy as np
from msgspec import Struct

from trueup.errors import InputError, unknown
from trueup.runner import frozen
from trueup.runner.shared import Parcel
from trueup.runner.worker.failures import printable
from trueup.runner.worker.knobs import Settings
from trueup.runner.worker.scope import Scopes
from trueup.runner.worker.seeds import seed_globals
from trueup.timing.paired_sampling import REFERENCE


class Code(Struct, frozen=True):
    """One side of a case, loaded."""

    function: Callable[..., Any]
    inputs: Any
    check: Callable[..., Any] | None = None
    parameters: Any = None
    backend: Callable[..., Any] | None = None  # the user's own, where it was given as a callable


class Source(Protocol):
    def load(self, side: int, scopes: Scopes, seed: int) -> Code: ...


class Target(Struct, frozen=True):
    """A name in a Python file."""

    path: Path
    name: str = "candidate"

    def load(self, seed: int) -> Callable[..., Any]:
        """A file that this side has already run, such as the case's own, is not run again."""
        modules = reversed(list(sys.modules.values()))
        run = (one for one in modules if getattr(one, "__dict__", {}).get("__file__") == str(self.path))
        return function_in(next(run, None) or execute(self.path, seed), self.name)


class FileSource(Struct, frozen=True):
    case: Path
    candidate: Target

    def load(self, side: int, scopes: Scopes, seed: int) -> Code:
        """Both sides run the case file, so what it sets up holds for both."""
        target = Target(self.case, "reference") if side == REFERENCE else self.candidate
        if target.path.parent == self.case.parent:
            case = execute(self.case, seed)
        else:  # each folder may have its own helper module of one name
            with scopes.forgetting_imports():
                case = execute(self.case, seed)
            sys.modules[case.__name__] = case
        home = case if target.path == self.case else execute(target.path, seed)
        return Code(
            function_in(home, target.name),
            _named(case, "inputs"),
            function_in(case, "check") if getattr(case, "check", None) is not None else None,
            getattr(case, "parameters", None),
        )


class FrozenSource(Struct, frozen=True):
    """Callables from the caller's process, each side frozen apart, with the caller's settings."""

    sides: tuple[Parcel, Parcel]
    settings: Settings

    def load(self, side: int, scopes: Scopes, seed: int) -> Code:
        sys.path.extend(sys.path[:])  # marks the caller's folders as this side's own
        seed_globals(seed)
        code: Code = frozen.thaw(self.sides[side])
        scopes.adopt(self.settings)
        return code


class LiveSource(Struct, frozen=True):
    """Callables that stay in this process."""

    sides: tuple[Code, Code]

    def load(self, side: int, scopes: Scopes, seed: int) -> Code:
        return self.sides[side]


def parameter_sets(parameters: Any) -> list[Mapping[str, Any]]:
    if parameters is None:
        return [{}]
    sets = list(parameters) if isinstance(parameters, list | tuple) else []
    if not sets or not all(isinstance(one, Mapping) and all(isinstance(k, str) for k in one) for one in sets):
        raise InputError("`parameters` must be a list of one or more dicts, such as [{'n': 64}, {'n': 4097}]")
    return sets


def described(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Parameters as JSON values."""
    return {name: _as_json(value) for name, value in parameters.items()}


def _as_json(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, tuple | list):
        return [_as_json(item) for item in value]
    if value is None or type(value) in (bool, int) or (type(value) is float and np.isfinite(value)):
        return value
    return printable(str(getattr(value, "__name__", value)))


def execute(
    path: Path, seed: int, names: Mapping[str, Any] | None = None, source: bytes | None = None
) -> ModuleType:
    """Run a file as an import would, but from its source, with `names` given and the generators seeded."""
    sys.path.insert(0, str(path.parent))
    spec = importlib.util.spec_from_loader(_module_name(path), loader=None, origin=str(path))
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    vars(module).update(names or {}, __file__=str(path))
    seed_globals(seed)
    exec(compile(source or path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def _module_name(path: Path) -> str:
    """The name that an import gives, since Numba's cache records it, unless that hides another module."""
    name = path.stem.replace(".", "_")
    while name in sys.modules or name in sys.stdlib_module_names:
        name += "_"
    return name


def _named(module: ModuleType, name: str) -> Any:
    value: Any = module
    for part in name.split("."):
        if not hasattr(value, part):
            known = [key for key in dir(value) if key[0] != "_" and callable(getattr(value, key, None))]
            raise InputError(f"{Path(str(module.__file__)).name}: {unknown('name', part, known)}")
        value = getattr(value, part)
    return value


def function_in(module: ModuleType, name: str) -> Callable[..., Any]:
    value: Callable[..., Any] = _named(module, name)
    if not callable(value):
        raise InputError(f"`{name}` must be a function or another callable, not a {type(value).__name__}")
    return value
