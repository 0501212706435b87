"""IREE on the CPU, for torch and JAX references. The option holds more flags for its compiler."""

import json
import shlex
import sys
import zipfile
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from iree import runtime

from trueup.runner.backends import flat
from trueup.runner.backends.interface import Compilation, Compiled, Function, Job, UnsupportedError
from trueup.runner.worker.trees import arrays_in

_SOURCE, _MODULE, _STATISTICS = "source.mlir", "module.vmfb", "statistics.json"
_FLAGS = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-input-demote-f64-to-f32=false",
    "--iree-vm-emit-polyglot-zip=true",  # the module is then also a zip file, whose listing gives sizes
    "--iree-scheduling-dump-statistics-format=json",
)


def compile(job: Job) -> Compiled:
    from iree.compiler import CompilerToolError, compile_file

    notes = _write_source(job)
    given = shlex.split(job.option)
    names = {flag.partition("=")[0] for flag in given}
    flags = [flag for flag in _FLAGS if flag.partition("=")[0] not in names] + given
    flags.append(f"--iree-scheduling-dump-statistics-file={job.folder / _STATISTICS}")
    try:
        compile_file(str(job.folder / _SOURCE), output_file=str(job.folder / _MODULE), extra_args=flags)
    except CompilerToolError as error:  # its first lines only say that the tool failed
        diagnostics = str(error).partition("Diagnostics:")[2].strip()
        raise RuntimeError(diagnostics.replace(f"{job.folder}/", "") or str(error)) from None
    with zipfile.ZipFile(job.folder / _MODULE) as module:
        kernels = sum(
            part.file_size for part in module.infolist() if not part.filename.endswith((".fb", ".bin"))
        )
    statistics = json.loads((job.folder / _STATISTICS).read_bytes())
    compilation = Compilation(
        compiler=f"iree {version('iree-base-compiler')}",
        artifact_size=(job.folder / _MODULE).stat().st_size,
        dispatch_size=kernels,
        dispatch_count=statistics["stream-aggregate"]["execution"]["dispatch-count"],
    )
    return Compiled(compilation, notes)


def load(job: Job) -> Function:
    main = runtime.load_vm_flatbuffer_file(str(job.folder / _MODULE), driver="local-task").main
    torch = _torch_in_use(job)

    def run(arrays: Sequence[Any]) -> list[Any]:
        results = main(*[array.numpy(force=True) if torch else np.asarray(array) for array in arrays])
        outputs = [result.to_host() for result in (results if isinstance(results, tuple) else [results])]
        return [torch.from_numpy(output) for output in outputs] if torch else outputs

    return flat.nested(run, job)


def _write_source(job: Job) -> list[str]:
    if _torch_in_use(job):
        from iree.turbine import aot

        from trueup.runner.backends import exporting

        program = exporting.exported(job)
        aot.export(program).save_mlir(job.folder / _SOURCE)
        return exporting.doubts(program)
    if "jax" not in sys.modules:
        raise UnsupportedError("IREE takes a torch or a JAX reference, and this one is neither")
    from trueup.runner.backends import xla

    (job.folder / _SOURCE).write_text(xla.lowered(job).as_text(), encoding="utf-8")
    return []


def _torch_in_use(job: Job) -> Any:
    torch = sys.modules.get("torch")
    return torch if torch and any(map(torch.is_tensor, arrays_in(job.inputs))) else None
