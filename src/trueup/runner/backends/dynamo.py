"""`torch.compile`, watched so that what falls back to eager is never taken for compiled.

Its result cannot leave a process. Each later one traces the reference again, and finds the compiled
graphs in the case's own cache.
"""

import os
from pathlib import Path
from typing import Any

import torch
import torch._dynamo
from torch._dynamo import utils
from torch._dynamo.exc import BackendCompilerFailed, TorchDynamoException

from trueup.runner.backends.interface import Compilation, Compiled, Function, Job, PassMiss, size_of


def compile(job: Job) -> Compiled:
    passes = _Passes(job.own) if job.own else None
    compiled = watched(_candidate(job, passes or job.option), job)
    if passes and not passes.changed:
        raise PassMiss(passes.excuse)
    return compiled


def load(job: Job) -> Function:
    return _candidate(job, _Passes(job.own) if job.own else job.option)


def prepare(folder: Path) -> None:
    """An empty cache makes the compile time a true one, and keeps an older compiler's code out."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder)
    config: Any = torch._dynamo.config
    config.suppress_errors = False
    config.fail_on_recompile_limit_hit = True
    if utils.counters["frames"]:  # without workers, earlier cases have run here
        torch.compiler.reset()


def watched(candidate: Function, job: Job) -> Compiled:
    """Make the first call, which is what compiles."""
    utils.counters.clear()
    before = _seconds_compiling()
    try:
        job.call(candidate)
    except BackendCompilerFailed as error:  # its own message only says that there is one inside
        raise error.inner_exception from None
    except Exception as error:  # what compiled and then raised will do so again when it is checked
        if isinstance(error, TorchDynamoException) or not _graphs():
            raise
    reasons = (
        *utils.counters["graph_break"],
        *utils.counters["unimplemented"],
    )  # these skip a whole function
    breaks = list(dict.fromkeys(reason.strip().partition("\n")[0] for reason in reasons))
    if not _graphs():
        cause = f" ({breaks[0]})" if breaks else ""
        raise PassMiss(f"torch.compile captured no graph{cause}, so all of the reference would run eagerly")
    compilation = Compilation(
        compiler=f"torch {torch.__version__}",
        time=_seconds_compiling() - before,
        artifact_size=size_of(job.folder, "*.so", "*.cubin", "*.hsaco") or None,
        graphs=_graphs(),
    )
    return Compiled(compilation, [f"partly eager, because of a graph break: {one}" for one in breaks[:3]])


def _candidate(job: Job, backend: Any) -> Function:
    prepare(job.folder)
    return job.finish(torch.compile(job.reference, backend=backend))


def _graphs() -> int:
    return utils.counters["stats"]["unique_graphs"]


def _seconds_compiling() -> float:
    return utils.calculate_time_spent()["total_wall_time"]


class _Passes:
    """The user's backend for `torch.compile`, and whether it did anything to any graph."""

    def __init__(self, backend: Function) -> None:
        self.changed = False
        self.excuse = "it returned every graph as it was"
        self._backend = backend

    def __call__(self, module: Any, inputs: list[Any]) -> Any:
        before = str(module.graph), module.code
        try:
            result = self._backend(module, inputs)
        except PassMiss as miss:  # another graph may still match
            self.excuse = str(miss) or self.excuse
            return module.forward
        edited = (str(module.graph), module.code) != before
        self.changed |= edited or getattr(result, "__self__", result) is not module
        return result
