"""Activations, rotary embeddings, optimiser steps and quantisation."""

import torch
from torch.nn import functional as F

from ._parts import exp2_exp, fused, overwritten, then, via
from ._task import E4M3, E5M2, F16, F32, Task, only, task


@task()
def gelu(d):
    return Task(
        (d.normal(d.size(20, 200), d.size(200, 900), scale=d.magnitude(0.7, 3)),),
        F.gelu,
        right={"by_erfc": fused(lambda x: 0.5 * x * torch.erfc(-x * 0.5**0.5))},
        wrong={
            "tanh_form": only(lambda x: F.gelu(x, approximate="tanh"), F32),
            "sigmoid_form": only(fused(lambda x: x * torch.sigmoid(1.702 * x)), F32, F16),
        },
    )


@task()
def swiglu(d):
    length = d.ragged(20_000, 200_000)
    kernel = fused(lambda gate, up: gate * up * (1 / (1 + exp2_exp(-gate))))
    return Task(
        (d.normal(length, scale=2), d.normal(length, scale=d.magnitude(0.1, 10))),
        lambda gate, up: F.silu(gate) * up,
        right={"fused_exp2": kernel},
        wrong={"tail_unwritten": then(kernel, lambda y: overwritten(y, slice(length // 32 * 32, None)))},
    )


@task()
def rotary(d):
    length, half = d.size(300, 700), 16 * d.size(1, 3)
    angles = torch.arange(length)[:, None] * 10000 ** (-torch.arange(half) / half)

    def eager(x, angles):
        cos, sin = (part.to(x.dtype).repeat(1, 2) for part in (angles.cos(), angles.sin()))
        return x * cos + torch.cat([-x[..., half:], x[..., :half]], -1) * sin

    def as_complex(x, angles):
        turned = torch.complex(x[..., :half], x[..., half:]) * torch.polar(torch.ones_like(angles), angles)
        return torch.cat([turned.real, turned.imag], -1)

    return Task(
        (d.normal(3, length, 2 * half), angles),
        eager,
        right={"as_complex": fused(as_complex)},
        wrong={"half_angles": fused(lambda x, angles: as_complex(x, via(angles, F16)))},
    )


@task(F32)
def adam_step(d):
    shape, step, rate = (d.size(50, 300), d.size(50, 300)), d.size(2, 20), 1e-3
    first, second = 1 - 0.9**step, 1 - 0.999**step

    def update(weight, gradient, mean, square, decay=0.1, second=second, inner_eps=0):
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        return weight * (1 - rate * decay) - rate * (mean / first) / (
            (square / second + inner_eps).sqrt() + 1e-8
        )

    def folded(weight, gradient, mean, square):
        root = square.lerp(gradient**2, 0.001).sqrt() / second**0.5 + 1e-8
        return (weight - rate * 0.1 * weight).addcdiv(mean.lerp(gradient, 0.1), root, value=-rate / first)

    return Task(
        (
            d.normal(*shape, scale=0.05),
            d.normal(*shape, scale=1e-3),
            d.normal(*shape, scale=2e-4),
            d.uniform(*shape, high=1e-8),
        ),
        update,
        right={"folded_constants": folded},
        wrong={
            "no_weight_decay": lambda *inputs: update(*inputs, decay=0),
            "no_bias_correction": lambda *inputs: update(*inputs, second=1),
            "epsilon_inside_root": lambda *inputs: update(*inputs, inner_eps=1e-8),
        },
    )


@task()
def dequantise_int4(d):
    shape = d.size(30, 120), d.size(4, 16)
    return Task(
        (
            d.uniform(*shape, 1, low=0.004, high=0.02),
            d.integers(0, 16, *shape, 64),
            d.integers(6, 10, *shape, 1),
        ),
        lambda scale, codes, zero: ((codes - zero) * scale).flatten(1),
        right={"multiply_add": fused(lambda scale, codes, zero: (codes * scale - zero * scale).flatten(1))},
        wrong={
            "last_scale_reused": lambda scale, codes, zero: (
                (codes - zero) * overwritten(scale, (slice(None), -1), scale[:, -2])
            ).flatten(1)
        },
    )


@task(E4M3, E5M2)
def silu_fp8(d):
    return Task(
        (d.normal(d.size(50, 200), d.size(100, 500), scale=2), torch.tensor(d.magnitude(2, 20))),
        fused(lambda x, scale: F.silu(x) * scale),
        right={"exp2": fused(lambda x, scale: x * scale / (1 + exp2_exp(-x)))},
        wrong={"stale_scale": fused(lambda x, scale: F.silu(x) * scale * 1.2)},
    )
