"""How the scans are compiled and cached."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import extending

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "error_model": "numpy",
    "_nrt": False,  # nothing allocates, and counting references to slices costs more than a short row
    "no_cfunc_wrapper": True,
}
_PART_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True}

# Numba watches only the file that defines a kernel, but a kernel inlines code from its neighbours.
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Function) -> Function:
    """A loop that Python calls. It releases the GIL, and is cached on disk wherever that is possible."""
    function.__qualname__ += f"_{_SOURCES:08x}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled.enable_caching()
    return cast(Function, compiled)


def part(function: Function) -> Function:
    """A function that kernels call."""
    return cast(Function, extending.register_jitable(**_PART_OPTIONS)(function))


def by_type(choose: Callable[..., Any]) -> Callable[..., Any]:
    """A function for kernels whose body is chosen, while compiling, from the types of its arguments."""
    extending.overload(choose, jit_options=_PART_OPTIONS | {"forceinline": True}, strict=False)(choose)
    return choose


def instruction(define: Callable[..., Any]) -> Callable[..., Any]:
    """A function for kernels that is written in LLVM instructions."""
    return cast(Callable[..., Any], extending.intrinsic(define))
