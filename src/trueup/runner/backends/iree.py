"""IREE on the CPU, for torch and JAX references. The option holds more flags for its compiler."""

import json
import shlex
import sys
import warnings
import zipfile
from collections.abc import Sequence
from importlib.metadata import version
from time import perf_counter
from typing import Any

import numpy as np
from iree import runtime

from trueup.runner.backends import flat
from trueup.runner.backends.interface import Compilation, Compiled, Function, Job, UnsupportedError
from trueup.runner.worker.trees import arrays_in

_SOURCE, _MODULE, _STATISTICS = "source.mlir", "module.vmfb", "statistics.json"
_ALIGNMENT, _DLPACK_CPU = 64, 1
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

    doubt = _write_source(job)
    given = shlex.split(job.option)
    names = {flag.partition("=")[0] for flag in given}
    flags = [flag for flag in _FLAGS if flag.partition("=")[0] not in names] + given
    flags.append(f"--iree-scheduling-dump-statistics-file={job.folder / _STATISTICS}")
    start = perf_counter()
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
        time=perf_counter() - start,
        artifact_size=(job.folder / _MODULE).stat().st_size,
        dispatch_size=kernels,
        dispatch_count=statistics["stream-aggregate"]["execution"]["dispatch-count"],
    )
    return Compiled(compilation, doubt=doubt)


def load(job: Job) -> Function:
    if torch := _torch_in_use(job):
        return flat.nested(_on_tensors(job, torch), job)
    main = runtime.load_vm_flatbuffer_file(str(job.folder / _MODULE), driver="local-task").main

    def run(arrays: Sequence[Any]) -> list[Any]:
        results = main(*map(np.asarray, arrays))
        return [result.to_host() for result in (results if isinstance(results, tuple) else [results])]

    return flat.nested(run, job)


def _on_tensors(job: Job, torch: Any) -> Function:
    """Tensors are lent in both directions, since copies would be timed as if IREE had made them."""
    runtime.flags.parse_flags(f"--task_topology_group_count={torch.get_num_threads()}")
    config = runtime.Config("local-task")
    module = runtime.VmModule.mmap(config.vm_instance, str(job.folder / _MODULE))
    context = runtime.SystemContext([module], config).vm_context
    main, device = module.lookup_function("main"), config.device

    def run(tensors: Sequence[Any]) -> list[Any]:
        arguments, results = runtime.VmVariantList(len(tensors)), runtime.VmVariantList(1)
        for tensor in tensors:
            if tensor.data_ptr() % _ALIGNMENT or not tensor.is_contiguous():
                tensor = tensor.clone(memory_format=torch.contiguous_format)
            arguments.push_ref(device.from_dlpack_capsule(torch.to_dlpack(tensor)))
        context.invoke(main, arguments, results)
        views = (results.get_as_object(at, runtime.HalBufferView) for at in range(len(results)))
        return [torch.from_dlpack(device.create_dlpack_capsule(view, _DLPACK_CPU, 0)) for view in views]

    return run


def _write_source(job: Job) -> str:
    """Returns the doubt about it, if there is one."""
    if _torch_in_use(job):
        from iree.turbine import aot

        from trueup.runner.backends import exporting

        program = exporting.exported(job)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            functional = program.run_decompositions(aot.current_aot_decompositions())  # as Turbine does
            aot.export(functional).save_mlir(job.folder / _SOURCE)
        return exporting.doubt(program)
    if "jax" not in sys.modules:
        raise UnsupportedError("IREE takes a torch or a JAX reference, and this one is neither")
    from trueup.runner.backends import xla

    (job.folder / _SOURCE).write_text(xla.lowered(job).as_text(), encoding="utf-8")
    return ""


def _torch_in_use(job: Job) -> Any:
    torch = sys.modules.get("torch")
    return torch if torch and any(map(torch.is_tensor, arrays_in(job.inputs))) else None
