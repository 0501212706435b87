"""Matrix products, convolutions, transforms and solves."""

import torch
from torch.nn import functional as F

from ._parts import (
    fused,
    in_float64,
    lose_one,
    mm,
    overwritten,
    tf32,
    then,
    tiled_matmul,
    tiled_mm,
    via,
    whole_tiles,
)
from ._task import E4M3, F16, F32, F64, USUAL, Task, only, task


def drop_k_tail(a, b):
    return mm(whole_tiles(a), whole_tiles(b.mT).mT)


@task(*USUAL, F64)
def matmul(d):
    m, k, n = d.size(40, 200), d.ragged(2000, 4200), d.size(40, 200)
    return Task(
        (d.normal(m, k, scale=d.magnitude(0.05, 4)), d.normal(k, n, scale=d.magnitude(0.02, 1))),
        mm,
        right={
            "split_k": fused(lambda a, b: tiled_matmul(a, b, 512)),
            "serial_reversed": fused(lambda a, b: tiled_matmul(a.flip(1), b.flip(0), 1)),
        },
        wrong={
            "k_tail_dropped": drop_k_tail,
            "one_element_lost": then(mm, lose_one),
            "narrow_accumulator": fused(
                lambda a, b: tiled_matmul(a, b, 32, {F64: F32, F32: F16}.get(d.dtype, d.dtype))
            ),
            "tf32_inputs": only(lambda a, b: tf32(a) @ tf32(b), F32),
        },
    )


@task()
def matmul_of_positives(d):
    m, k, n = d.size(60, 300), d.ragged(200, 400), d.size(60, 300)
    return Task(
        (d.uniform(m, k), d.uniform(k, n)),
        mm,
        right={"tiled": tiled_mm},
        wrong={
            "last_column_repeated": then(mm, lambda y: overwritten(y, (..., -1), y[:, -2])),
            "last_term_dropped": only(lambda a, b: mm(a[:, :-1], b[:-1]), F32, F16),
        },
    )


@task()
def linear_relu(d):
    m, k, n = d.size(900, 1400), d.size(48, 96), d.size(700, 1400)

    def layer(x, w, bias):
        return (mm(x, w) + bias).relu()

    return Task(
        (d.normal(m, k), d.normal(k, n, scale=k**-0.5), d.normal(n, scale=0.3)),
        layer,
        right={"fused_epilogue": fused(lambda x, w, bias: torch.addmm(bias, x.flip(1), w.flip(0)).relu())},
        wrong={
            "corner_tile_without_bias": lambda x, w, bias: overwritten(
                layer(x, w, bias), (slice(-8, None), slice(-8, None)), mm(x[-8:], w[:, -8:]).relu()
            )
        },
    )


@task(E4M3)
def matmul_fp8(d):
    k = d.ragged(200, 600)
    return Task(
        (d.normal(d.size(64, 200), k), d.normal(k, d.size(64, 200), scale=0.5)),
        mm,
        right={"tiled": tiled_mm},
        wrong={"k_tail_dropped": drop_k_tail, "one_element_lost": fused(then(mm, lose_one))},
    )


@task(torch.int8)
def matmul_int8(d):
    k = d.ragged(200, 600)
    return Task(
        (d.integers(-127, 128, 70, k).to(d.dtype), d.integers(-127, 128, k, 90).to(d.dtype)),
        lambda a, b: a.int() @ b.int(),
        right={"tiled": lambda a, b: tiled_matmul(a.int(), b.int())},
        wrong={"int16_accumulator": lambda a, b: tiled_matmul(a.int(), b.int(), 32, torch.int16)},
    )


@task()
def conv2d(d):
    channels, side = d.size(8, 48), d.size(14, 34)

    def im2col(x, w):
        return tiled_matmul(w.flatten(1), F.unfold(x, 3, padding=1)).unflatten(-1, (side, side))

    return Task(
        (d.normal(2, channels, side, side).relu(), d.normal(d.size(8, 48), channels, 3, 3, scale=0.1)),
        fused(lambda x, w: F.conv2d(x, w, padding=1)),
        right={"im2col": fused(im2col)},
        wrong={
            "edge_padding": fused(lambda x, w: F.conv2d(F.pad(x, (1, 1, 1, 1), mode="replicate"), w)),
            "half_inputs": only(lambda x, w: im2col(via(x, F16), via(w, F16)), F32),
        },
    )


@task(F32, F64)
def fft(d):
    n = 2 ** d.size(8, 13)

    def radix2(x, twiddles=d.dtype):
        angles = torch.arange(n, dtype=F64) * (-2 * torch.pi / n)
        roots = torch.complex(*(part.to(twiddles).to(x.dtype) for part in (angles.cos(), angles.sin())))
        return torch.fft.fft(x[:, ::2]).repeat(1, 2) + roots * torch.fft.fft(x[:, 1::2]).repeat(1, 2)

    return Task(
        (d.normal(d.size(2, 16), n, mean=0.5),),
        torch.fft.fft,
        right={"radix2": radix2},
        wrong={
            "half_twiddles": lambda x: radix2(x, F16),
            "conjugated": lambda x: radix2(x).conj().resolve_conj(),
        },
    )


@task(F32, F64)
def solve(d):
    n = d.size(48, 160)
    root = d.normal(n, 2 * n)

    def richardson(a, b, steps):
        x = torch.zeros_like(b)
        for _ in range(steps):
            x = x + 0.55 * (b - a @ x)
        return x

    return Task(
        (root @ root.T / (2 * n) + 0.2 * torch.eye(n), d.normal(n, d.size(1, 24))),
        torch.linalg.solve,
        right={
            "cholesky": lambda a, b: torch.cholesky_solve(b, torch.linalg.cholesky(a)),
            "by_inverse": in_float64(lambda a, b: a.inverse() @ b),
        },
        wrong={"stopped_early": lambda a, b: richardson(a, b, 25)},
    )
