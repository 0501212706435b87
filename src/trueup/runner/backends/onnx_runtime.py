"""ONNX Runtime on the CPU, for torch references. The optimised graph is saved, and loaded as it is."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnxruntime
import torch

from trueup.runner.backends import exporting, flat
from trueup.runner.backends.interface import Compilation, Compiled, Function, Job, UnsupportedError, size_of

_EXPORTED, _OPTIMISED = "exported.onnx", "optimised.onnx"
_LEVELS = onnxruntime.GraphOptimizationLevel


def compile(job: Job) -> Compiled:
    import onnx

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the libraries that are not installed
    program = exporting.exported(job)
    ends = [node for node in program.graph.nodes if node.name in program.graph_signature.user_inputs]
    ends += program.graph.output_node().all_input_nodes
    if any(node.meta["val"].dtype is torch.bfloat16 for node in ends):
        raise UnsupportedError("inputs and outputs reach ONNX Runtime through NumPy, which has no bfloat16")
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        try:
            torch.onnx.export(program, (), job.folder / _EXPORTED, dynamo=True, verbose=False)
        except torch.onnx.OnnxExporterError as error:  # it holds a page of advice, and the cause says more
            raise (error.__cause__ or error) from None
    options = _options(_LEVELS.ORT_ENABLE_ALL)
    options.optimized_model_filepath = str(job.folder / _OPTIMISED)
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", f"{_OPTIMISED}.data"
    )
    _session(job.folder / _EXPORTED, options)
    compilation = Compilation(
        compiler=f"onnxruntime {onnxruntime.__version__}",
        artifact_size=size_of(job.folder, f"{_OPTIMISED}*"),
        dispatch_count=len(onnx.load(job.folder / _OPTIMISED, load_external_data=False).graph.node),
    )
    return Compiled(compilation, doubt=exporting.doubt(program))


def load(job: Job) -> Function:
    session = _session(job.folder / _OPTIMISED, _options(_LEVELS.ORT_DISABLE_ALL))
    names = [one.name for one in session.get_inputs()]

    def run(tensors: Sequence[Any]) -> list[Any]:
        feed = {name: tensor.numpy(force=True) for name, tensor in zip(names, tensors, strict=True)}
        return [torch.from_numpy(array) for array in session.run(None, feed)]

    return flat.nested(run, job)


def _options(level: Any) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.log_severity_level = 3  # errors only
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or it would slow the other side
    return options


def _session(path: Path, options: Any) -> Any:
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
