"""The roundings, summation orders and slips that kernels are built from."""

import math

import numpy as np
import torch

from ._task import F32, F64


def wide(x):
    return x.float() if x.is_floating_point() and x.dtype != F64 else x


def fused(kernel):
    """Compute in float32 (or float64, if given that) and round once, to the first input's dtype."""
    return lambda *inputs, **options: kernel(*map(wide, inputs), **options).to(inputs[0].dtype)


def in_float64(kernel):
    return lambda *inputs: kernel(*(x.to(F64) if x.is_floating_point() else x for x in inputs)).to(
        inputs[0].dtype
    )


def then(kernel, change):
    return lambda *inputs: change(kernel(*inputs))


def via(x, dtype):
    return x.to(dtype).to(x.dtype)


def chop(x, bits):
    """Keep `bits` of a float32 fraction, rounding towards zero."""
    return (x.contiguous().view(torch.int32) & -(1 << 23 - bits)).view(F32)


def tf32(x):
    return chop((x.contiguous().view(torch.int32) + (1 << 12)).view(F32), 10)


def fp8_scaled(x):
    """Round through e4m3 with one scale for the tensor; gradients pass straight through."""
    values = wide(x.detach())
    scale = values.abs().max() / 448
    return (wide(x) + (via(values / scale, torch.float8_e4m3fn) * scale - values)).to(x.dtype)


def exp2_exp(x):
    return torch.exp2(x * math.log2(math.e))


def serial_scan(x, dim=-1):
    """Add one term at a time in the dtype of `x`; torch's own CPU scan would widen to float64."""
    return torch.from_numpy(np.cumsum(x.numpy(), axis=dim))


def serial_sum(x, dim=-1):
    return serial_scan(x, dim).select(dim, -1).clone()


def tiled_sum(x, tile=256, accumulator=None):
    total = 0
    for part in x.split(tile, -1):
        total = via(total + part.sum(-1), accumulator or x.dtype)
    return total


def tiled_matmul(a, b, tile=32, accumulator=None):
    total = 0
    for left, right in zip(a.split(tile, -1), b.split(tile, -2), strict=True):
        total = via(total + left @ right, accumulator or a.dtype)
    return total


mm = fused(torch.matmul)
tiled_mm = fused(tiled_matmul)


def softmax_steps(x):
    weights = (x - x.amax(-1, keepdim=True)).exp()
    return weights / weights.sum(-1, keepdim=True)


def softmax_exp2(x):
    weights = exp2_exp(x - x.amax(-1, keepdim=True))
    return weights * (1 / tiled_sum(weights))[..., None]


def causal(length, diagonal=0):
    """True where a query may not look."""
    return torch.ones(length, length, dtype=torch.bool).triu(1 + diagonal)


def whole_tiles(x, tile=32):
    return x[..., : x.shape[-1] // tile * tile]


def overwritten(y, index, value=0):
    y = y.clone()
    y[index] = value
    return y


def lose_one(y):
    """Leave one element of middling size unwritten."""
    sizes = wide(y).abs()
    index = (sizes == sizes[sizes > 0].median()).nonzero()[0]
    return overwritten(y, tuple(index))
