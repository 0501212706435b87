"""A torch reference as one graph, for compilers outside torch."""

from typing import Any

import torch

from trueup.runner.backends import flat
from trueup.runner.backends.interface import Job, UnsupportedError
from trueup.runner.worker.trees import arrays_in
from trueup.runner.worker.weights import modules_in

_RANDOM = ("rand", "bernoulli", "normal", "uniform", "multinomial", "exponential", "poisson")


def exported(job: Job) -> torch.export.ExportedProgram:
    examples = arrays_in(job.inputs)
    for example in examples:
        if not (isinstance(example, torch.Tensor) and example.is_cpu):
            kind = f"a tensor on {example.device}" if torch.is_tensor(example) else type(example).__name__
            raise UnsupportedError(f"this backend takes torch tensors on the CPU, but an input is {kind}")
    function = flat.flattened(job.reference, job)

    class Wrapper(torch.nn.Module):
        def forward(self, *tensors: Any) -> Any:
            return function(*tensors)

    wrapper = Wrapper()
    wrapper.held = torch.nn.ModuleList(modules_in(job.reference))  # so that buffers are known as such
    copies = tuple(example.detach().clone(memory_format=torch.contiguous_format) for example in examples)
    with torch.no_grad():
        return torch.export.export(wrapper, copies, strict=False)


def doubt(program: torch.export.ExportedProgram) -> str:
    """Such a graph cannot match eager, whose generator stays behind."""
    for node in program.graph.nodes:
        name = getattr(node.target, "_opname", "")
        if name.startswith(_RANDOM) or ("dropout" in name and all(node.args[1:3])):  # its rate, and `train`
            return f"the reference draws random numbers ({name}), and this backend has its own generator"
    return ""
