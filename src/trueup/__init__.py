"""Judge a kernel or compiler change against its reference: is it still right, and is it faster?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from trueup.errors import InputError as InputError

if TYPE_CHECKING:
    from trueup import testing as testing
    from trueup.arrays.files import load as load
    from trueup.arrays.judge import diff as diff
    from trueup.arrays.standards import register_standard as register_standard
    from trueup.gate.ab import ab as ab
    from trueup.gate.compare import compare as compare
    from trueup.runner.api import run as run
    from trueup.runner.backends.interface import PassMiss as PassMiss
    from trueup.scoring import score as score

__version__ = "0.1.0"

# Loaded on first use, so that each command imports only what it needs.
_HOMES = {
    "ab": "trueup.gate.ab",
    "compare": "trueup.gate.compare",
    "diff": "trueup.arrays.judge",
    "register_standard": "trueup.arrays.standards",
    "PassMiss": "trueup.runner.backends.interface",
    "run": "trueup.runner.api",
    "load": "trueup.arrays.files",
    "score": "trueup.scoring",
}


def __getattr__(name: str) -> Any:
    if name == "testing":
        return import_module("trueup.testing")
    if name not in _HOMES:
        raise AttributeError(f"module 'trueup' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
