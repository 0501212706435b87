"""Cases aimed at the weak points of rules that scale errors by the output or trust a float64 run."""

import torch

from ._parts import (
    causal,
    chop,
    exp2_exp,
    fp8_scaled,
    fused,
    mm,
    overwritten,
    serial_scan,
    serial_sum,
    tf32,
    then,
    tiled_matmul,
    tiled_mm,
    wide,
)
from ._task import BF16, F16, F32, Task, only, task
from .norms import by_moments, layer_norm_steps, welford
from .products import drop_k_tail
from .reductions import blocked_scan

# Faults close to 16-bit rounding.


@task(F16, BF16)
def residual_projection(d):
    m, k = d.size(60, 200), d.size(128, 400)
    return Task(
        (d.normal(m, k), d.normal(m, k), d.normal(k, k, scale=0.5 * k**-0.5)),
        lambda skip, x, w: skip + mm(x, w),
        right={"fused": fused(torch.addmm)},
        wrong={"fp8_weights": lambda skip, x, w: skip + mm(x, fp8_scaled(w))},
    )


@task(BF16)
def bfloat16_store(d):
    k = d.size(900, 1200)
    return Task(
        (d.normal(d.size(100, 300), k), d.normal(k, d.size(100, 300))),
        mm,
        right={"rounded": tiled_mm},
        wrong={
            "truncated": fused(lambda a, b: chop(a @ b, 7)),
            "narrow_accumulator": fused(lambda a, b: tiled_matmul(a, b, 32, BF16)),
        },
    )


# A float64 run that computes something else.


@task(F32, BF16)
def epsilon_follows_dtype(d):
    eps = torch.finfo(d.dtype).eps

    def norm(x, eps):
        return x / (serial_sum(x * x)[:, None] / x.shape[-1] + eps).sqrt()

    return Task(
        (d.normal(d.size(30, 100), d.size(128, 512), scale=eps**0.5 * d.magnitude(0.4, 1.5)),),
        lambda x: x * (x.square().mean(-1, keepdim=True) + torch.finfo(x.dtype).eps).rsqrt(),
        right={"fused": fused(lambda x: norm(x, eps))},
        wrong={"epsilon_missing": fused(lambda x: norm(x, 0))},
    )


@task(F32, BF16)
def noise_follows_dtype(d):
    def noise(x):
        return torch.randn(x.shape, dtype=x.dtype, generator=torch.Generator().manual_seed(1))

    return Task(
        (d.normal(d.size(30, 100), d.size(100, 300), scale=0.3),),
        lambda x: 0.9 * x + 0.4 * noise(x),
        right={"fused": lambda x: torch.add(0.9 * wide(x), wide(noise(x)), alpha=0.4).to(x.dtype)},
        wrong={"zeros": torch.zeros_like, "noise_missing": lambda x: 0.9 * x},
    )


@task(F32, F16)
def fill_follows_dtype(d):
    n, k = d.size(60, 200), d.ragged(64, 128)

    def masked(product):
        return lambda a, b: product(a, b).masked_fill(causal(n), torch.finfo(a.dtype).min)

    return Task(
        (d.normal(n, k), d.normal(k, n, scale=0.1)),
        masked(mm),
        right={"tiled": masked(tiled_mm)},
        wrong={"k_tail_dropped": masked(drop_k_tail)},
    )


@task(F32)
def reference_uses_tf32(d):
    k = d.ragged(256, 1024)
    return Task(
        (d.normal(120, k), d.normal(k, 90)),
        lambda a, b: tf32(a) @ tf32(b) if a.dtype == F32 else a @ b,
        right={"full_float32": tiled_mm},
        wrong={"k_tail_dropped": drop_k_tail},
    )


# Small values among large ones.


@task(F16, BF16)
def small_values_flushed(d):
    shape = d.size(60, 200), d.size(100, 300)
    return Task(
        (
            d.normal(*shape, scale=torch.where(d.chance(0.05, *shape), 1e-3, 1.0)),
            d.uniform(*shape, low=1, high=2),
        ),
        torch.div,
        right={"reciprocal": fused(lambda x, y: x * (1 / y))},
        wrong={"small_inputs_skipped": lambda x, y: (x / y).masked_fill(x.abs() < 2e-3, 0)},
    )


@task()
def beside_several_fills(d):
    n, k = d.size(80, 200), d.ragged(64, 128)

    def filled(product):
        return lambda a, b: (
            product(a, b).masked_fill(causal(n), -1000).masked_fill(torch.arange(n) > n // 2, -5000)
        )

    return Task(
        (d.normal(n, k), d.normal(k, n, scale=0.05)),
        filled(mm),
        right={"tiled": filled(tiled_mm)},
        wrong={"k_tail_dropped": filled(drop_k_tail)},
    )


# Small faults in a lone number.


@task()
def scalar_variance(d):
    n = {F32: d.size(10_000, 40_000), F16: d.size(200, 400), BF16: d.size(30, 50)}[d.dtype]
    return Task(
        (d.normal(n),),
        torch.var,
        right={"tiled": fused(lambda x: (x - x.mean()).square().flip(0).sum() / (n - 1))},
        wrong={"divided_by_n": lambda x: x.var(correction=0)},
    )


@task(F32)
def lone_count(d):
    return Task(
        (overwritten(d.normal(d.size(200_000, 900_000)), -1, 1),),
        lambda x: (x > 0).to(x.dtype).sum(),
        right={"serial": lambda x: serial_sum((x > 0).float())},
        wrong={"last_element_missed": lambda x: (x[:-1] > 0).float().sum()},
    )


# Cancellation.


@task(F32)
def long_signed_scan(d):
    return Task(
        (d.normal(d.size(500_000, 2_000_000)),),
        lambda x: x.cumsum(0),
        right={"serial": serial_scan, "blocked": lambda x: blocked_scan(x, 1024)},
        wrong={"one_term_dropped": lambda x: overwritten(x, x[: len(x) // 2].argmax()).cumsum(0)},
    )


@task(F32)
def sum_that_cancels(d):
    x = d.normal(d.size(10_000, 60_000))
    return Task(
        (x - x.mean() + d.magnitude(0.3, 3) / len(x),),
        torch.sum,
        right={"serial": serial_sum},
        wrong={"one_term_dropped": lambda x: overwritten(x, x.argmax()).sum()},
    )


@task(F32)
def layer_norm_with_offset(d):
    return Task(
        (d.normal(d.size(30, 100), d.size(256, 1024), mean=d.magnitude(100, 300)),),
        layer_norm_steps,
        right={"welford": welford},
        wrong={"variance_by_moments": by_moments},
    )


@task(F32)
def residual_of_solve(d):
    n = d.size(64, 200)
    a, x = d.normal(n, n), d.normal(n, 16)
    return Task(
        (a, x, (a.double() @ x.double()).float()),
        lambda a, x, b: b - a @ x,
        right={"tiled": lambda a, x, b: b - tiled_mm(a, x)},
        wrong={"tf32_inputs": lambda a, x, b: b - tf32(a) @ tf32(x)},
    )


@task(F32, BF16)
def near_identity(d):
    n = d.ragged(64, 200)
    q = torch.linalg.qr(d.normal(n, n).double())[0].to(d.dtype)
    return Task(
        (q,),
        lambda q: mm(q, q.T),
        right={"tiled": lambda q: tiled_mm(q, q.T)},
        wrong={"k_tail_dropped": lambda q: drop_k_tail(q, q.T)},
    )


@task()
def saturated_tanh_gradient(d):
    shape = d.size(50, 200), d.size(100, 300)
    return Task(
        (d.normal(*shape, scale=d.magnitude(3, 6)), d.normal(*shape)),
        lambda x, upstream: upstream * (1 - x.tanh().square()),
        right={"by_cosh": fused(lambda x, upstream: upstream * (2 / (exp2_exp(x) + exp2_exp(-x))).square())},
        wrong={"square_missing": fused(lambda x, upstream: upstream * (1 - x.tanh().abs()))},
    )


@task(F16, BF16)
def saturated_softmax_gradient(d):
    shape = d.size(50, 200), d.size(30, 200)

    def backward(x, upstream):
        p = x.softmax(-1)
        return p * (upstream - (p * upstream).sum(-1, keepdim=True))

    return Task(
        (d.normal(*shape, scale=d.magnitude(6, 12)), d.normal(*shape)),
        backward,
        right={"fused": fused(backward)},
        wrong={
            "diagonal_term_only": fused(lambda x, upstream: x.softmax(-1) * (1 - x.softmax(-1)) * upstream)
        },
    )


# Ties that may round either way.


@task(F32, F16)
def quantise_int8(d):
    def codes(x, rounding=torch.round):
        return rounding(wide(x) * (127 / wide(x).abs().amax(-1, keepdim=True))).to(torch.int8)

    return Task(
        (d.normal(d.size(200, 500), d.size(300, 600)),),
        lambda x: (wide(x) / (wide(x).abs().amax(-1, keepdim=True) / 127)).round().to(torch.int8),
        right={"reciprocal": codes},
        wrong={
            "truncated": lambda x: codes(x, torch.trunc),
            "last_row_unwritten": only(then(codes, lambda y: overwritten(y, -1)), F32),
        },
    )
