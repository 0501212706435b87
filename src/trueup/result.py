"""What the results of all commands have in common."""

from enum import IntEnum
from importlib import import_module
from types import ModuleType
from typing import Any, ClassVar

import msgspec

from trueup import environment

FORMAT_VERSION = 1


class ExitStatus(IntEnum):
    PASSED = 0
    FAILED = 1
    NO_VERDICT = 2


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """A command's verdict. Its fields are its JSON; `trueup.report.<kind>` lays it out for people."""

    kind: ClassVar[str]

    @property
    def exit_status(self) -> ExitStatus:
        raise NotImplementedError

    @property
    def passed(self) -> bool:
        return self.exit_status is ExitStatus.PASSED

    def __bool__(self) -> bool:
        """So that `assert trueup.diff(...)` cannot pass by accident."""
        return self.passed

    def json_fields(self) -> dict[str, Any]:
        """The fields under the common header. A result that records its own `environment` overrides it."""
        return msgspec.structs.asdict(self)

    def to_json(self) -> bytes:
        header = {
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "passed": self.passed,
            "environment": environment.describe(),
        }
        return msgspec.json.encode(header | self.json_fields())

    def to_dict(self) -> dict[str, Any]:
        return msgspec.json.decode(self.to_json(), type=dict[str, Any])

    def __str__(self) -> str:
        return str(_reports().render(self, "text"))

    def _repr_html_(self) -> str:
        return str(_reports().render(self, "notebook"))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def _reports() -> ModuleType:
    # The one place where a record reaches up to the renderers, and only when someone looks at it.
    return import_module("trueup.report")
