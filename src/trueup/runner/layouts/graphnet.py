"""GraphNet: a sample is a folder with a `GraphModule`, and descriptions of the tensors that it takes."""

import inspect
import math
import re
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from trueup.errors import InputError
from trueup.runner.layouts.devices import torch_device
from trueup.runner.sources import Code, Target, execute, function_in
from trueup.runner.worker.scope import Scopes
from trueup.timing.paired_sampling import REFERENCE

_DEVICE = re.compile(rb"""\bdevice\(\s*type=["']\w+["'][^()]*\)""")
_GPU_NAME = re.compile(rb"""(["'])cuda(:\d+)?\1""")
_SPREAD = 0.2  # of the recorded standard deviation
_LARGEST = 100.0


class Labels(Struct, frozen=True):
    framework: str = "torch"
    model_name: str | None = None


class Tensor(Struct, frozen=True):
    """One class of `weight_meta.py`."""

    name: str
    shape: list[int] = []
    dtype: str = "torch.float32"
    mean: float | None = 0.0
    std: float | None = 1.0
    data: Any = None
    min_val: int | float | None = None
    max_val: int | float | None = None


class GraphNetSource(Struct, frozen=True):
    folder: Path
    candidate: Target

    def load(self, side: int, scopes: Scopes, seed: int) -> Code:
        import torch

        device, path = torch_device(), self.folder / "model.py"
        module = execute(path, seed, source=_on_device(path.read_bytes(), device))
        graph = function = function_in(module, "GraphModule")()
        if side != REFERENCE:
            function = function_in(execute(self.candidate.path, seed), self.candidate.name)
        torch.set_grad_enabled(False)
        names = list(inspect.signature(graph.forward).parameters)
        return Code(function, partial(_inputs, self.folder, names, device))


def is_sample(folder: Path) -> bool:
    return (folder / "model.py").is_file() and (folder / "graph_net.json").is_file()


def labels(folder: Path) -> Labels:
    try:
        return msgspec.json.decode((folder / "graph_net.json").read_text("utf-8-sig"), type=Labels)
    except ValueError as error:
        raise InputError(f"{folder / 'graph_net.json'}: {error}") from None


def model_name(folder: Path) -> str:
    whole = folder.resolve()
    if re.fullmatch(r"subgraph(_\d+)?", whole.name):
        return f"{labels(folder).model_name or whole.parent.name}/{whole.name}"
    return labels(folder).model_name or whole.name


def _on_device(source: bytes, device: str) -> bytes:
    """Graphs name the device that they were recorded on. Line numbers are kept, for tracebacks."""
    name = f'"{device}"'.encode()
    source = _DEVICE.sub(lambda call: b"device(" + name + b"\n" * call[0].count(b"\n") + b")", source)
    return _GPU_NAME.sub(name, source)


def _inputs(folder: Path, names: list[str], device: str) -> list[Any]:
    paths = [path for name in ("input_meta.py", "weight_meta.py") if (path := folder / name).is_file()]
    tensors = {tensor.name: tensor for path in paths for tensor in _described(path)}
    if lacking := [name for name in names if name not in tensors]:
        raise InputError(f"{folder / 'weight_meta.py'} does not describe `{lacking[0]}`, which forward takes")
    return [made(tensors[name]).to(device) for name in names]


def _described(path: Path) -> list[Tensor]:
    names: dict[str, Any] = {"inf": math.inf, "nan": math.nan}
    exec(compile(path.read_bytes(), path, "exec"), names)
    classes = [value for value in names.values() if isinstance(value, type) and hasattr(value, "name")]
    try:
        return msgspec.convert(classes, list[Tensor], from_attributes=True)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}") from None


def made(tensor: Tensor) -> Any:
    """A tensor by GraphNet's rules, from torch's global generator."""
    import torch

    dtype, low, high = getattr(torch, tensor.dtype.removeprefix("torch.")), tensor.min_val, tensor.max_val
    if dtype in (torch.int8, torch.int16, torch.int32, torch.int64) and low is not None and high is not None:
        return torch.randint(int(low), int(high) + 1, tensor.shape, dtype=dtype)
    if tensor.data is not None:
        return torch.tensor(tensor.data, dtype=dtype).reshape(tensor.shape)
    if dtype is torch.bool:
        return torch.rand(tensor.shape) < 0.5
    mean, std = tensor.mean or 0.0, 0.1 if tensor.std is None else tensor.std
    values = torch.randn(tensor.shape).mul_(_SPREAD * std).add_(mean).to(dtype)
    if low is not None or high is not None:
        values = values.clamp(low, high).to(dtype)
    if not dtype.is_floating_point:
        return values
    if not values.sum().isfinite():
        values = values.where(values.isfinite(), 0.01 * torch.randn_like(values))
    return values.clamp_(-_LARGEST, _LARGEST)
