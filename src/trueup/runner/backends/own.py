"""The user's backend: a function from the reference, and example inputs, to the candidate."""

import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import perf_counter
from typing import Any

import cloudpickle

from trueup.runner import frozen, libraries
from trueup.runner.backends.interface import Compilation, Compiled, Function, Job, PassMiss, UnsupportedError
from trueup.runner.shared import aligned_copy
from trueup.runner.worker.arguments import spread
from trueup.runner.worker.knobs import Knobs
from trueup.runner.worker.weights import reachable

_SAVED = "trueup-candidate.pickle"
_GRAPH_NAMES = ("gm", "graph_module")


def compile(job: Job) -> Compiled:
    if _takes_graphs(job):
        from trueup.runner.backends import dynamo

        return dynamo.compile(job)
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(job.folder)
    knobs = Knobs()
    settings, reference = knobs.read(), _fingerprint(job.reference)
    start = perf_counter()
    candidate = _made(job)
    seconds = perf_counter() - start
    side_effects = not settings.items() <= knobs.read().items() or _fingerprint(job.reference) != reference
    if candidate is job.reference and not side_effects:
        raise PassMiss("it returned the reference itself")
    if _is_torch_compiled(candidate):
        from trueup.runner.backends import dynamo

        return dynamo.watched(job.finish(candidate), job)
    notes = []
    if not side_effects and (parts := _frozen(candidate, by_value=job.own)):
        (job.folder / _SAVED).write_bytes(pickle.dumps(parts))
    else:
        cause = "changes the reference or a setting" if side_effects else "returns what cannot be pickled"
        notes.append(f"the backend {cause}, so every process called it again")
    with suppress(Exception):  # it will raise again when it is checked
        finished = job.finish(candidate)
        seconds += max(0.0, job.call(finished) - job.call(finished))  # for compilers that wait for a call
    return Compiled(Compilation(time=seconds), notes)


def load(job: Job) -> Function:
    if _takes_graphs(job):
        from trueup.runner.backends import dynamo

        return dynamo.load(job)
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(job.folder)
    with suppress(Exception):  # nothing was saved, or it does not load here
        recipe, *blocks = pickle.loads((job.folder / _SAVED).read_bytes())
        return job.finish(frozen.assemble(recipe, [aligned_copy(block) for block in blocks]))
    return job.finish(_made(job))


def _takes_graphs(job: Job) -> bool:
    """Whether it was plainly written for `torch.compile`."""
    first = next(iter(_parameters(job)), None)
    return first is not None and (first.name in _GRAPH_NAMES or "GraphModule" in str(first.annotation))


def _parameters(job: Job) -> list[inspect.Parameter]:
    assert job.own
    return list(inspect.signature(job.own).parameters.values())


def _made(job: Job) -> Function:
    assert job.own
    others = _parameters(job)[1:]
    keywords = {"folder": job.folder} if any(one.name == "folder" for one in others) else {}
    positional, named = spread(job.inputs)
    example = [named or positional] if others and _wants_inputs(others[0]) else []
    candidate: Function | None = job.own(job.reference, *example, **keywords)
    if candidate is None:
        raise PassMiss("it returned None")
    if not callable(candidate):
        raise UnsupportedError(f"the backend must return a callable, not a {type(candidate).__name__}")
    if "torch._dynamo" in sys.modules:
        from trueup.runner.backends import dynamo

        dynamo.prepare(job.folder)
    return candidate


def _wants_inputs(second: inspect.Parameter) -> bool:
    """An option with a default, as `numba.njit` and `torch.jit.script` have there, is left alone."""
    by_position = second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD)
    return (
        by_position and second.name != "folder" and (second.default is second.empty or "input" in second.name)
    )


def _is_torch_compiled(candidate: Any) -> bool:
    """Whether it is a result of `torch.compile`, or wraps one."""
    if "torch._dynamo" not in sys.modules:
        return False
    callables = (getattr(one, "forward", one) for _, one in reachable(candidate) if callable(one))
    return any(hasattr(one, "_torchdynamo_orig_callable") and not _is_disabled(one) for one in callables)


def _is_disabled(function: Any) -> bool:
    return bool(getattr(function, "_torchdynamo_disable", False))


def _fingerprint(reference: Function) -> list[bytes]:
    return [hashlib.sha256(part).digest() for part in _frozen(reference, by_value=reference)]


def _frozen(value: Any, by_value: Any) -> list[Any]:
    """Its parts, with the globals of the module that defines `by_value`; none if it cannot be pickled."""
    with suppress(Exception), _home_by_value(by_value):
        return frozen.dismantle(value)
    return []


@contextmanager
def _home_by_value(function: Any) -> Iterator[None]:
    home = sys.modules.get(getattr(function, "__module__", ""))
    if not libraries.is_users(getattr(home, "__file__", None)):
        yield
        return
    cloudpickle.register_pickle_by_value(home)
    try:
        yield
    finally:
        cloudpickle.unregister_pickle_by_value(home)
