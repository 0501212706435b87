"""`jax.jit`. The executable is saved, so later processes neither trace nor compile."""

import pickle

import jax
from jax.experimental import serialize_executable

from trueup.runner.backends import flat
from trueup.runner.backends.interface import Compilation, Compiled, Function, Job
from trueup.runner.worker.trees import arrays_in

_EXECUTABLE = "executable.pickle"


def compile(job: Job) -> Compiled:
    executable = lowered(job).compile()
    code, *trees = serialize_executable.serialize(executable)
    (job.folder / _EXECUTABLE).write_bytes(pickle.dumps((code, *trees)))
    return Compiled(Compilation(compiler=f"jax {jax.__version__}", artifact_size=len(code)))


def load(job: Job) -> Function:
    saved = pickle.loads((job.folder / _EXECUTABLE).read_bytes())
    executable = serialize_executable.deserialize_and_load(*saved)
    return flat.nested(lambda arrays: executable(*arrays), job)


def lowered(job: Job) -> jax.stages.Lowered:
    function = jax.jit(flat.flattened(job.finish(job.reference), job), keep_unused=True)
    return function.lower(*arrays_in(job.inputs))
