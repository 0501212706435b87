"""KernelBench: a problem defines `Model`, `get_init_inputs` and `get_inputs`, and a candidate `ModelNew`."""

import hashlib
import os
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from msgspec import Struct

from trueup.runner.layouts.devices import torch_device
from trueup.runner.sources import Code, Target, execute, function_in
from trueup.runner.worker.scope import Scopes
from trueup.runner.worker.seeds import seed_globals
from trueup.timing.paired_sampling import REFERENCE

NAMES = frozenset(("Model", "get_inputs", "get_init_inputs"))


class KernelBenchSource(Struct, frozen=True):
    problem: Path
    candidate: Target

    def load(self, side: int, scopes: Scopes, seed: int) -> Code:
        """As KernelBench does: one seed before each constructor, no gradients, and no `eval()`."""
        import torch

        problem, device = execute(self.problem, seed), torch_device()
        if side == REFERENCE:
            build = function_in(problem, "Model")
        else:
            build = function_in(self._candidate_module(problem, seed), self.candidate.name)
        torch.set_grad_enabled(False)
        seed_globals(seed)
        arguments = _moved(function_in(problem, "get_init_inputs")(), device)
        seed_globals(seed)
        model = build(*arguments)
        return Code(
            model.to(device) if isinstance(model, torch.nn.Module) else model,
            partial(_inputs, function_in(problem, "get_inputs"), device),
        )

    def _candidate_module(self, problem: ModuleType, seed: int) -> ModuleType:
        """It starts with a copy of the problem's names, so it can use them but not change the inputs."""
        _build_apart(self.problem, self.candidate.path)
        if self.candidate.path == self.problem:
            return problem
        names = {name: value for name, value in vars(problem).items() if not name.startswith("__")}
        names.pop(self.candidate.name, None)
        return execute(self.candidate.path, seed, names)


def _inputs(get_inputs: Any, device: str) -> list[Any]:
    return _moved(get_inputs(), device)


def _moved(values: Any, device: str) -> list[Any]:
    import torch

    return [value.to(device) if isinstance(value, torch.Tensor) else value for value in values]


def _build_apart(problem: Path, candidate: Path) -> None:
    """Generated kernels often give their extensions the same name, so each gets a folder to build in."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "torch_extensions")
    own = hashlib.sha256(bytes(problem) + bytes(candidate)).hexdigest()[:16]
    folder = Path(os.environ.get("TORCH_EXTENSIONS_DIR") or cache, f"trueup-{own}")
    os.environ["TORCH_EXTENSIONS_DIR"] = str(folder)
    for lock in folder.glob("*/lock"):  # left by a build that was killed; torch would wait on it for ever
        lock.unlink(missing_ok=True)
