"""Backends make a candidate by compiling the reference. Choosing one imports no compiler."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from trueup.errors import InputError, unknown
from trueup.runner.backends.interface import Backend

DEFAULT = "inductor"


class Entry(NamedTuple):
    module: str  # in this package; see `Backend`
    extra: str = ""  # of trueup, which installs what it needs
    needs: tuple[str, ...] = ()
    preloaded: tuple[str, ...] = ()
    specialises: bool = True  # what it makes holds only for the example's shapes and constants
    backward: bool = True
    takes_option: bool = False
    own_threads: bool = False  # the reference's idle threads, which spin, would take cores from them


_DYNAMO = ("torch", "torch._dynamo", "torch._inductor.compile_fx")
_BACKENDS = {
    "inductor": Entry(
        "inductor", "torch", ("torch",), (*_DYNAMO, f"{__name__}.inductor"), False, takes_option=True
    ),
    "torch": Entry("dynamo", "torch", ("torch",), _DYNAMO, False, takes_option=True),
    "jax": Entry("xla", "jax", ("jax",), ("jax",)),
    "onnxruntime": Entry(
        "onnx_runtime",
        "onnxruntime",
        ("torch", "onnxruntime", "onnxscript"),
        (*_DYNAMO, "onnxscript"),
        backward=False,
        own_threads=True,
    ),
    "iree": Entry(
        "iree",
        "iree",
        ("iree.compiler", "iree.runtime", "iree.turbine"),
        backward=False,
        takes_option=True,
        own_threads=True,
    ),
}
_OWN = Entry("own")
_ALIASES = {
    "torch": "inductor",
    "torch.compile": "inductor",
    "torch:inductor": "inductor",
    "eager": "torch:eager",
    "aot_eager": "torch:aot_eager",
    "cudagraphs": "torch:cudagraphs",
    "jax.jit": "jax",
    "jit": "jax",
    "onnx": "onnxruntime",
    "ort": "onnxruntime",
}


class Choice(Struct, frozen=True):
    """A backend as the user named it."""

    label: str
    entry: Entry = _OWN
    option: str = ""  # what follows the colon
    path: Path | None = None  # the user's file, in which `option` names a function

    @property
    def libraries(self) -> list[str]:
        return list(self.entry.preloaded)

    def backend(self) -> Backend:
        module: Backend = import_module(f"{__name__}.{self.entry.module}")
        return module


def choose(text: str, backward: bool = False) -> Choice:
    """`NAME`, `NAME:OPTION`, `file.py:name` or `torch:file.py:name`."""
    full = _ALIASES.get(text.lower(), text)
    name, _, option = full.partition(":")
    if name.lower() not in _BACKENDS:
        if _is_file(text):
            return _from_file(text, _OWN, text)
        name, option = "torch", _known_to_torch(text)
    entry = _BACKENDS[name.lower()]
    if option and not entry.takes_option:
        raise InputError(f"the backend {name} takes no option, but was given {option!r}")
    if backward and not entry.backward:
        raise InputError(f"{name} compiles for inference alone, so there are no gradients to judge")
    if missing := [module for module in entry.needs if not _installed(module)]:
        raise InputError(f"the backend {text} needs {missing[0]}: pip install 'trueup[{entry.extra}]'")
    if name == "torch" and _is_file(option):
        return _from_file(text, entry, option)
    return Choice(text, entry, option)


def _is_file(text: str) -> bool:
    return text.endswith(".py") or ".py:" in text


def _from_file(label: str, entry: Entry, text: str) -> Choice:
    from trueup.runner.layouts.problems import require  # it imports the runner, which imports this

    file, _, name = (text, "", "backend") if text.endswith(".py") else text.rpartition(":")
    require(Path(file), name)
    return Choice(label, entry, name, Path(file).absolute())


def _known_to_torch(name: str) -> str:
    known = import_module("torch").compiler.list_backends(exclude_tags=()) if _installed("torch") else []
    if name not in known:
        raise unknown("backend", name, {*_BACKENDS, "eager", "aot_eager", "FILE.py:NAME"} - {"torch"})
    return name


def _installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # its parent is missing
        return False
