"""Libraries that a template loads once for all its workers, and whose code is whose."""

import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module

# Slow to import, and safe to fork from: none leaves a thread or a device running.
_PRELOADED = (
    "ml_dtypes",
    "scipy.linalg",
    "scipy.special",
    "scipy.sparse",
    "scipy.fft",
    "scipy.ndimage",
    "scipy.signal",
    "scipy.stats",
    "numba",
    "torch",
    "torch._dynamo",
    "torch._inductor.compile_fx",
    "trueup.runner.backends.inductor",
    "onnxscript",
    "jax",
    "_pytest.assertion.rewrite",  # a test module's functions refer to it
    "pytest",
)

# Variables that those libraries read only as they start.
_STARTUP_VARIABLES = re.compile(
    r"(G?OMP|OPENBLAS|MKL|BLIS|VECLIB|NUMBA|NPY|ATEN|ONEDNN|DNNL|PYTORCH|TORCHDYNAMO|JAX|XLA)_.*"
    r"|TORCHINDUCTOR_(?!CACHE_DIR).*|TORCH_(LOGS|COMPILE_.*|ALLOW_.*)|TRITON_INTERPRET"
)


def imported() -> list[str]:
    return [name for name in _PRELOADED if name in sys.modules]


def guessed(source: bytes) -> list[str]:
    """The libraries that a file imports at its top level, so that they can load while other work starts."""
    names = re.findall(rb"^(?:import|from)\s+(\w+)", source, re.MULTILINE)
    return [name for name in _PRELOADED if name.encode() in names]


def preload(names: Iterable[str]) -> None:
    for name in _PRELOADED:
        if name in names and name not in sys.modules:
            with suppress(Exception):  # the case's own import will fail again, with its traceback
                module = import_module(name)
                if name == "numba":
                    module.njit(lambda: 0)()  # its first compilation loads half of it
                elif name.startswith("trueup."):
                    module.warm_up()


def startup_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _STARTUP_VARIABLES.fullmatch(name)}


def is_users(path: str | None) -> bool:
    """Whether a source file is neither installed nor part of Python or trueup."""
    return path is not None and not os.path.abspath(path).startswith(_installed_folders())


@cache
def _installed_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    folders += [folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))]
    folders.append(os.path.dirname(os.path.dirname(__file__)))
    return tuple(os.path.join(folder, "") for folder in folders)
