"""Attention, softmax and the losses built on it."""

import torch
from torch.nn import functional as F

from ._parts import causal, exp2_exp, fused, mm, serial_sum, softmax_exp2, softmax_steps, via, whole_tiles
from ._task import BF16, F16, F32, Task, only, task


def eager_attention(q, k, v, diagonal=0):
    scores = mm(q, k.mT) * q.shape[-1] ** -0.5
    return mm(scores.masked_fill(causal(q.shape[-2], diagonal), -torch.inf).softmax(-1), v)


def flash(q, k, v, weights_dtype=F32, rescale=True):
    """Causal attention by online softmax over tiles of keys."""
    scores = (q @ k.mT * q.shape[-1] ** -0.5).masked_fill(causal(q.shape[-2]), -torch.inf)
    peak, total, out = scores[..., :1], 0, 0
    for tile, values in zip(scores.split(32, -1), v.split(32, -2), strict=True):
        new_peak = torch.maximum(peak, tile.amax(-1, keepdim=True))
        weights, shrink, peak = exp2_exp(tile - new_peak), exp2_exp(peak - new_peak), new_peak
        total = total * shrink + weights.sum(-1, keepdim=True)
        out = (out * shrink if rescale else out) + via(weights, weights_dtype) @ values
    return out / total


def _heads(d):
    shape = d.size(2, 4), d.ragged(64, 300), 16 * d.size(2, 6)
    return d.normal(*shape, scale=d.magnitude(0.7, 1.5)), d.normal(*shape), d.normal(*shape)


@task()
def attention_against_eager(d):
    return Task(
        _heads(d),
        eager_attention,
        right={"flash": fused(lambda q, k, v: flash(q, k, v, d.dtype))},
        wrong={
            "mask_off_by_one": lambda q, k, v: eager_attention(q, k, v, diagonal=1),
            "stale_maximum": fused(lambda q, k, v: flash(q, k, v, rescale=False)),
        },
    )


@task()
def attention_against_fused(d):
    return Task(
        _heads(d),
        fused(eager_attention),
        right={
            "flash": fused(lambda q, k, v: flash(q, k, v, d.dtype)),
            "rounds_each_step": only(eager_attention, F16, BF16),
        },
        wrong={
            "scale_missing": fused(lambda q, k, v: flash(q * q.shape[-1] ** 0.5, k, v)),
            "half_weights": only(lambda q, k, v: flash(q, k, v, F16), F32),
        },
    )


@task()
def softmax(d):
    def tail_not_summed(x):
        weights = (x - x.amax(-1, keepdim=True)).exp()
        return weights / whole_tiles(weights, 128).sum(-1, keepdim=True)

    return Task(
        (d.normal(d.size(30, 200), d.ragged(256, 900, 128), scale=d.magnitude(1, 4)),),
        lambda x: x.softmax(-1),
        right={"exp2_reciprocal": fused(softmax_exp2), "rounds_each_step": softmax_steps},
        wrong={"tail_not_summed": fused(tail_not_summed)},
    )


@task()
def log_softmax(d):
    def serial(x):
        shifted = x - x.amax(-1, keepdim=True)
        return shifted - serial_sum(shifted.exp()).log()[:, None]

    width = d.size(70, 100)
    return Task(
        (d.normal(d.size(100, 900), width, scale=d.magnitude(1, 2)),),
        lambda x: x.log_softmax(-1),
        right={"serial": fused(serial)},
        wrong={"padded_with_zeros": fused(lambda x: serial(F.pad(x, (0, 128 - width)))[:, :width])},
    )


@task()
def cross_entropy(d):
    rows, classes = d.size(100, 400), d.size(200, 2000)

    def total(x, target):
        losses = x.logsumexp(-1) - x.gather(1, target.clamp(min=0)[:, None])[:, 0]
        return serial_sum(losses * (target >= 0))

    return Task(
        (
            d.normal(rows, classes, scale=2),
            d.integers(0, classes, rows).masked_fill(torch.arange(rows) % 9 == 0, -100),
        ),
        fused(F.cross_entropy),
        right={"logsumexp": fused(lambda x, target: total(x, target) / (target >= 0).sum())},
        wrong={"ignored_rows_counted": fused(lambda x, target: total(x, target) / rows)},
    )
