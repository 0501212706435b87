"""`torch.compile` with Inductor. The option is a mode, such as `max-autotune`."""

import os
from contextlib import suppress
from functools import cache
from typing import Any

import torch
import torch._inductor
from torch._inductor import codecache

from trueup.runner.backends import dynamo
from trueup.runner.backends.interface import Compiled, Function, Job

_EMPTY_KERNEL = '#include <torch/csrc/inductor/cpp_prefix.h>\nextern "C" void kernel(float* unused) {}'


def compile(job: Job) -> Compiled:
    return dynamo.watched(load(job), job)


def load(job: Job) -> Function:
    warm_up()
    dynamo.prepare(job.folder)
    # Inductor's own random numbers differ from eager's, and every dropout would be judged wrong.
    options: dict[str, Any] = {**torch._inductor.list_mode_options(job.option or "default")}
    return job.finish(torch.compile(job.reference, options=options | {"fallback_random": True}))


@cache
def warm_up() -> None:
    """Work that is no part of any one graph's compile time: probing the C++ compiler, and its headers.

    It takes a second in each process, and twenty on a new machine. A template does it for all its workers.
    """
    os.environ.pop("TRITON_CACHE_DIR", None)  # Inductor then keeps it inside its own cache
    with suppress(Exception):  # a graph that needs the C++ compiler will report its absence
        codecache.torch_key()
        codecache.CppPythonBindingsCodeCache.load_pybinding(["float*"], _EMPTY_KERNEL)
