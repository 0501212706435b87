"""Two sides in one process, each with its own modules and settings."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from trueup.runner import libraries
from trueup.runner.worker.knobs import Knobs, Settings


class Scope:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.modules: dict[str, ModuleType] = {}


class Scopes:
    """Keeps one scope in force at a time."""

    def __init__(self) -> None:
        self._knobs = Knobs()
        self._outside = self._active = Scope(self._knobs.read())
        self._start = dict(self._outside.settings)
        self._common = set(sys.modules)

    def new(self) -> Scope:
        return Scope(self._start)

    def enter(self, scope: Scope) -> None:
        if scope is self._active:
            return
        leaving, self._active = self._active, scope
        leaving.settings = self._knobs.read()
        if len(sys.modules) != len(self._common) + len(leaving.modules):
            leaving.modules |= self._claim_modules(leaving)
        for name in leaving.modules:
            sys.modules.pop(name, None)
        sys.modules.update(scope.modules)
        if scope.settings != leaving.settings:
            self._knobs.write(scope.settings)

    def leave(self) -> None:
        self.enter(self._outside)

    def settings(self) -> Settings:
        return self._knobs.read()

    def adopt(self, settings: Settings) -> None:
        self._knobs.write(self._knobs.read() | settings)

    @contextmanager
    def forgetting_imports(self) -> Iterator[None]:
        """The user's modules that are imported inside can be imported afresh afterwards."""
        before = set(sys.modules)
        yield
        for name in self._claim_modules(self._active).keys() - before:
            del sys.modules[name]

    def _claim_modules(self, scope: Scope) -> dict[str, ModuleType]:
        """Of the newly imported modules, those from folders that this scope added to the import path."""
        added = list(sys.path)
        for folder in self._start["import path"]:
            if folder in added:
                added.remove(folder)
        folders = {os.path.abspath(folder) for folder in added}
        new = {name: sys.modules[name] for name in sys.modules.keys() - self._common - scope.modules.keys()}
        own = {name: module for name, module in new.items() if _home(name) in folders}
        self._common |= new.keys() - own.keys()
        return own


def _home(name: str) -> str | None:
    """The folder on the import path in which a module of the user's was found."""
    top = getattr(sys.modules.get(name.partition(".")[0]), "__dict__", {})
    location = next(iter(top.get("__path__") or ()), top.get("__file__"))
    return os.path.dirname(os.path.abspath(location)) if location and libraries.is_users(location) else None
