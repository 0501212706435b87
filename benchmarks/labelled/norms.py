"""Normalisation layers and their gradients."""

import torch
from torch.nn import functional as F

from ._parts import fused, overwritten, serial_sum, then, tiled_sum
from ._task import BF16, F16, F32, Task, only, task


def layer_norm_steps(x, gain=1.0, bias=0.0, correction=0, eps=1e-5):
    centred = x - x.mean(-1, keepdim=True)
    variance = centred.square().sum(-1, keepdim=True) / (x.shape[-1] - correction)
    return centred * (variance + eps).rsqrt() * gain + bias


def welford(x, gain=1.0, bias=0.0):
    mean = squares = 0
    for count, column in enumerate(x.split(1, -1), 1):
        step = column - mean
        mean = mean + step / count
        squares = squares + step * (column - mean)
    return (x - mean) * (squares / x.shape[-1] + 1e-5).rsqrt() * gain + bias


def by_moments(x, dims=-1):
    mean = x.mean(dims, keepdim=True)
    return (x - mean) * (x.square().mean(dims, keepdim=True) - mean.square() + 1e-5).rsqrt()


@task()
def layer_norm(d):
    width = d.size(32, 48) if d.dtype == BF16 else d.size(64, 256)
    return Task(
        (
            d.normal(d.size(60, 600), width, scale=d.magnitude(0.2, 5)),
            d.normal(width, scale=0.2, mean=1),
            d.normal(width, scale=0.1),
        ),
        lambda x, gain, bias: F.layer_norm(x, (width,), gain, bias),
        right={"welford": fused(welford), "rounds_each_step": layer_norm_steps},
        wrong={
            "variance_over_n_minus_1": fused(lambda *inputs: layer_norm_steps(*inputs, correction=1)),
            "last_row_unwritten": then(fused(welford), lambda y: overwritten(y, -1)),
        },
    )


@task()
def rms_norm(d):
    width = d.size(256, 2048)

    def eager(x, gain):
        return x * (x.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * gain

    def tiled(x, gain, accumulator=None):
        return x / (tiled_sum(x * x, 8, accumulator)[:, None] / width + 1e-5).sqrt() * gain

    return Task(
        (
            d.normal(d.size(16, 128), width, scale=d.magnitude(0.01, 0.015)),
            d.normal(width, scale=0.3, mean=1),
        ),
        eager,
        right={"fused": fused(tiled)},
        wrong={
            "epsilon_outside_root": fused(
                lambda x, gain: x / (x.square().mean(-1, keepdim=True).sqrt() + 1e-5) * gain
            ),
            "half_accumulator": only(lambda x, gain: tiled(x, gain, F16), F32),
        },
    )


@task()
def batch_norm(d):
    side = d.size(6, 20)
    return Task(
        (d.normal(d.size(4, 12), d.size(8, 48), side, side, mean=0.5),),
        fused(lambda x: F.batch_norm(x, None, None, training=True)),
        right={"by_moments": fused(lambda x: by_moments(x, (0, 2, 3)))},
        wrong={"statistics_by_image": fused(lambda x: by_moments(x, (2, 3)))},
    )


@task()
def layer_norm_backward(d):
    shape = d.size(30, 200), d.size(64, 512)

    def autograd(x, upstream):
        x = x.clone().requires_grad_()
        return torch.autograd.grad(layer_norm_steps(x), x, upstream)[0]

    def closed_form(x, upstream, centre=1):
        unit = layer_norm_steps(x)
        mean, along = (serial_sum(terms)[:, None] / shape[1] for terms in (upstream, upstream * unit))
        return (upstream - centre * mean - unit * along) * (
            x.var(-1, correction=0, keepdim=True) + 1e-5
        ).rsqrt()

    return Task(
        (d.normal(*shape), d.normal(*shape, scale=d.magnitude(0.01, 1))),
        autograd,
        right={"closed_form": fused(closed_form)},
        wrong={"mean_term_missing": fused(lambda x, upstream: closed_form(x, upstream, centre=0))},
    )
