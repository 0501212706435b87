"""Held-out network layers. Written without sight of any standard: measure on them, never tune on them."""

from functools import partial

import torch
from torch.nn import functional as F

from ._parts import (
    causal,
    exp2_exp,
    fused,
    mm,
    overwritten,
    serial_sum,
    softmax_exp2,
    tf32,
    then,
    tiled_matmul,
    tiled_mm,
    via,
    whole_tiles,
    wide,
)
from ._task import BF16, E4M3, F16, F32, F64, Task, only, task


def scaled(index, factor):
    return lambda y: overwritten(y, index, wide(y[index]) * factor)


def gradient(layer):
    """The gradient of the layer's first input; the upstream gradient comes last."""

    def backward(x, *rest):
        x = x.clone().requires_grad_()
        return torch.autograd.grad(layer(x, *rest[:-1]), x, rest[-1])[0]

    return backward


def _attend(q, k, v, bias=0.0, weights_dtype=F32):
    scores = q @ k.mT * q.shape[-1] ** -0.5 + bias
    weights = exp2_exp(scores - scores.amax(-1, keepdim=True))
    return tiled_matmul(via(weights, weights_dtype), v, 64) / weights.sum(-1, keepdim=True)


def _standardise(x, dims, eps=1e-5, correction=0):
    variance, mean = torch.var_mean(x, dims, correction=correction, keepdim=True)
    return (x - mean) * (variance + eps).rsqrt()


def _unfolded_conv(x, weight):
    columns = F.unfold(x, 3, padding=1)
    return tiled_matmul(weight.flatten(1), columns).unflatten(-1, x.shape[2:])


@task()
def grouped_query_attention(d):
    length = d.ragged(64, 160)
    bias = torch.zeros(length, length).masked_fill(causal(length), -torch.inf)

    def kernel(q, k, v, heads):
        return _attend(q, k[:, heads], v[:, heads], bias, d.dtype)

    return Task(
        (d.normal(1, 8, length, 64), d.normal(1, 2, length, 64), d.normal(1, 2, length, 64)),
        partial(F.scaled_dot_product_attention, is_causal=True, enable_gqa=True),
        right={"tiled": fused(partial(kernel, heads=torch.arange(8) // 4))},
        wrong={"head_modulo": fused(partial(kernel, heads=torch.arange(8) % 2))},
    )


@task()
def sliding_window_attention(d):
    length, window = d.ragged(160, 300), d.size(48, 128)

    def allowed(width):
        return ~causal(length) & causal(length, -width)

    def kernel(q, k, v, width=window):
        return _attend(q, k, v, torch.where(allowed(width), 0, -torch.inf), d.dtype)

    return Task(
        tuple(d.normal(1, 3, length, 64) for _ in "qkv"),
        partial(F.scaled_dot_product_attention, attn_mask=allowed(window)),
        right={"tiled": fused(kernel)},
        wrong={"window_one_wider": fused(partial(kernel, width=window + 1))},
    )


@task()
def alibi_attention(d):
    length = d.size(60, 140)
    distance = torch.arange(length) - torch.arange(length)[:, None]

    def bias(first=1):
        slopes = 2.0 ** -torch.arange(first, first + 8)
        return (slopes[:, None, None] * distance).masked_fill(causal(length), -torch.inf)

    return Task(
        tuple(d.normal(8, length, 32) for _ in "qkv"),
        lambda q, k, v: mm((mm(q, k.mT) * 32**-0.5 + bias().to(q.dtype)).softmax(-1), v),
        right={"tiled": fused(partial(_attend, bias=bias(), weights_dtype=d.dtype))},
        wrong={"slopes_from_zero": fused(partial(_attend, bias=bias(0)))},
    )


@task()
def split_key_decoding(d):
    length = 256 * d.size(3, 8)

    def kernel(q, k, v, weighted=True):
        k, v = (x.unflatten(1, (-1, 256)) for x in (k, v))
        scores = q[:, None] @ k.mT / 8
        shares = scores.logsumexp(-1, keepdim=True)
        return ((scores.softmax(-1) @ v) * (shares * weighted).softmax(1)).sum(1)

    return Task(
        (d.normal(8, 1, 64), d.normal(8, length, 64), d.normal(8, length, 64)),
        F.scaled_dot_product_attention,
        right={"merged_by_logsumexp": fused(kernel)},
        wrong={"splits_averaged": fused(partial(kernel, weighted=False))},
    )


@task()
def attention_query_gradient(d):
    shape = 2, d.ragged(64, 200), 64

    def kernel(q, k, v, upstream, delta=1):
        weights = (q @ k.mT / 8).softmax(-1)
        along = (via(weights @ v, d.dtype) * upstream).sum(-1, keepdim=True)
        return via(weights * (upstream @ v.mT - delta * along), d.dtype) @ k / 8

    return Task(
        tuple(d.normal(*shape) for _ in range(4)),
        gradient(F.scaled_dot_product_attention),
        right={"recomputed": fused(kernel)},
        wrong={"delta_missing": fused(partial(kernel, delta=0))},
    )


@task()
def capped_logits(d):
    def kernel(x, weight, cap=30):
        return cap * (2 * (2 / cap * tiled_matmul(x, weight)).sigmoid() - 1)

    return Task(
        (d.normal(d.size(8, 40), 256), d.normal(256, d.size(1000, 3000), scale=0.6)),
        lambda x, weight: 30 * (mm(x, weight) / 30).tanh(),
        right={"tanh_by_sigmoid": fused(kernel)},
        wrong={"cap_of_50": fused(partial(kernel, cap=50))},
    )


@task()
def expert_routing_weights(d):
    logits = d.normal(d.size(200, 900), 64)
    chosen = logits.float().topk(4).indices

    def eager(x):
        weights = x.softmax(-1).gather(1, chosen)
        return weights / weights.sum(-1, keepdim=True)

    return Task(
        (logits,),
        eager,
        right={"softmax_of_chosen": fused(lambda x: softmax_exp2(x.gather(1, chosen)))},
        wrong={"not_renormalised": fused(lambda x: x.softmax(-1).gather(1, chosen))},
    )


@task()
def expert_combine(d):
    tokens = d.size(60, 200)

    def kernel(outputs, weights):
        return sum(outputs[:, slot] * weights[:, slot, None] for slot in reversed(range(4)))

    return Task(
        (d.normal(tokens, 4, 256), d.uniform(tokens, 4, low=0.1, high=0.4)),
        lambda outputs, weights: (outputs * weights[..., None]).sum(1),
        right={"atomic_adds": kernel},
        wrong={"one_token_loses_an_expert": fused(lambda y, w: kernel(y, overwritten(w, (tokens // 2, 3))))},
    )


@task()
def gated_feed_forward(d):
    def kernel(x, gate, up, down, activation=F.silu):
        return tiled_matmul(via(activation(x @ gate) * (x @ up), d.dtype), down)

    weights = (d.normal(*shape, scale=0.08) for shape in ((128, 344), (128, 344), (344, 128)))
    return Task(
        (d.normal(d.size(40, 200), 128), *weights),
        lambda x, gate, up, down: mm(F.silu(mm(x, gate)) * mm(x, up), down),
        right={"fused": fused(kernel)},
        wrong={"gelu_for_silu": fused(partial(kernel, activation=F.gelu))},
    )


@task()
def swiglu_gate_gradient(d):
    shape = d.size(30, 100), d.size(300, 900)

    def kernel(gate, up, upstream, slope=1):
        share = gate.sigmoid()
        return upstream * up * share * (1 + slope * gate * (1 - share))

    return Task(
        (d.normal(*shape, scale=2), d.normal(*shape), d.normal(*shape, scale=0.05)),
        gradient(lambda gate, up: F.silu(gate) * up),
        right={"closed_form": fused(kernel)},
        wrong={"product_rule_missing": fused(partial(kernel, slope=0))},
    )


@task()
def add_and_rms_norm(d):
    rows, width = d.size(20, 80), d.size(512, 2048)

    def kernel(x, residual, gain):
        total = x + residual
        return total * (serial_sum(total * total)[:, None] / width + 1e-6).rsqrt() * gain

    return Task(
        (d.normal(rows, width), d.normal(rows, width, scale=3), d.normal(width, scale=0.1, mean=1)),
        lambda x, residual, gain: F.rms_norm(x + residual, (width,), gain, 1e-6),
        right={"fused": fused(kernel)},
        wrong={"one_row_5_percent_high": then(fused(kernel), scaled(rows // 3, 1.05))},
    )


@task()
def group_norm_silu(d):
    side = d.size(8, 24)

    def kernel(x, gain, eps=1e-5):
        return F.silu(_standardise(x.reshape(2, 8, -1), -1, eps).view_as(x) * gain[:, None, None])

    return Task(
        (d.normal(2, 32, side, side, scale=0.1, mean=0.05), d.normal(32, scale=0.2, mean=1)),
        lambda x, gain: F.silu(F.group_norm(x, 8, gain)),
        right={"fused": fused(kernel)},
        wrong={"epsilon_of_1e-3": fused(partial(kernel, eps=1e-3))},
    )


@task()
def instance_norm(d):
    side = 5 if d.dtype == BF16 else d.size(7, 14)
    return Task(
        (d.normal(4, d.size(32, 96), side, side, scale=d.magnitude(0.5, 4), mean=1),),
        F.instance_norm,
        right={"two_pass": fused(partial(_standardise, dims=(2, 3)))},
        wrong={"unbiased_variance": fused(partial(_standardise, dims=(2, 3), correction=1))},
    )


def _norm_gradient(x, upstream, dims, projection=1):
    unit = _standardise(x, dims)
    along = projection * unit * (upstream * unit).mean(dims, keepdim=True)
    spread = (x.var(dims, correction=0, keepdim=True) + 1e-5).sqrt()
    return (upstream - upstream.mean(dims, keepdim=True) - along) / spread


@task()
def batch_norm_gradient(d):
    shape = d.size(4, 8), d.size(16, 64), 7, 7
    return Task(
        (d.normal(*shape, scale=2, mean=0.5), d.normal(*shape, scale=0.02)),
        gradient(lambda x: F.batch_norm(x, None, None, training=True)),
        right={"closed_form": fused(partial(_norm_gradient, dims=(0, 2, 3)))},
        wrong={"variance_term_missing": fused(partial(_norm_gradient, dims=(0, 2, 3), projection=0))},
    )


@task()
def group_norm_gradient(d):
    shape = 3, 32, d.size(50, 200)

    def kernel(x, upstream, groups=8):
        return _norm_gradient(x.view(3, groups, -1), upstream.view(3, groups, -1), -1).view(shape)

    return Task(
        (d.normal(*shape), d.normal(*shape)),
        gradient(lambda x: F.group_norm(x, 8)),
        right={"closed_form": fused(kernel)},
        wrong={"statistics_by_channel": fused(partial(kernel, groups=32))},
    )


@task()
def norm_gain_gradient(d):
    rows, width = d.ragged(256, 700), d.size(128, 512)

    def kernel(gain, x, upstream, count=rows):
        terms = upstream * x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt()
        return serial_sum(terms[:count], 0)

    return Task(
        (d.normal(width, scale=0.1, mean=1), d.normal(rows, width), d.normal(rows, width, scale=0.1)),
        gradient(lambda gain, x: F.rms_norm(x, (width,), gain, 1e-6)),
        right={"serial": fused(kernel)},
        wrong={"tail_rows_dropped": fused(partial(kernel, count=rows // 32 * 32))},
    )


@task()
def depthwise_conv(d):
    side = d.size(20, 50)

    def kernel(x, weight, mode="constant"):
        padded = F.pad(x, (1,) * 4, mode)
        return sum(
            padded[..., i : i + side, j : j + side] * weight[:, :, i, j, None]
            for i in range(3)
            for j in range(3)
        )

    return Task(
        (d.normal(2, 24, side, side), d.normal(24, 1, 3, 3, scale=0.3)),
        partial(F.conv2d, padding=1, groups=24),
        right={"fused": fused(kernel), "rounds_each_step": only(kernel, F16)},
        wrong={"edge_clamped": fused(partial(kernel, mode="replicate"))},
    )


@task()
def transposed_conv(d):
    side = d.size(8, 20)

    def kernel(x, weight, flip=(2, 3)):
        spread = overwritten(
            x.new_zeros(2, 16, 2 * side - 1, 2 * side - 1), (..., *[slice(0, None, 2)] * 2), x
        )
        return F.conv2d(spread, weight.transpose(0, 1).flip(flip), padding=2)

    return Task(
        (d.uniform(2, 16, side, side), d.uniform(16, 12, 4, 4, low=-0.07, high=0.07)),
        partial(F.conv_transpose2d, stride=2, padding=1),
        right={"zeros_inserted": fused(kernel)},
        wrong={"one_axis_not_flipped": fused(partial(kernel, flip=(2,)))},
    )


@task()
def conv_hardswish_pool(d):
    side = 2 * d.size(8, 16)

    def kernel(x, weight, sixth=1 / 6):
        y = _unfolded_conv(x, weight)
        return F.max_pool2d(y * (y + 3).clamp(0, 6) * sixth, 2)

    return Task(
        (d.normal(2, 12, side, side), d.normal(24, 12, 3, 3, scale=0.12)),
        lambda x, weight: F.max_pool2d(F.hardswish(F.conv2d(x, weight, padding=1)), 2),
        right={"implicit_gemm": fused(kernel)},
        wrong={
            "sixth_as_0.167": only(fused(partial(kernel, sixth=0.167)), F32),
            "sixth_as_0.16": only(fused(partial(kernel, sixth=0.16)), F16, BF16),
        },
    )


@task()
def causal_conv1d(d):
    length = d.ragged(128, 400, 64)

    def kernel(x, weight):
        return F.silu((F.pad(x, (3, 0)).unfold(-1, 4, 1) * weight).sum(-1))

    return Task(
        (d.normal(2, 48, length), d.normal(48, 1, 4, scale=0.5)),
        lambda x, weight: F.silu(F.conv1d(x, weight, padding=3, groups=48)[..., :length]),
        right={"fused": fused(kernel)},
        wrong={
            "halo_lost": fused(lambda x, w: torch.cat([kernel(part, w) for part in x.split(128, -1)], -1))
        },
    )


@task()
def bilinear_upsample(d):
    side = d.size(12, 40)

    def kernel(x, corners=False):
        out = torch.arange(2 * side)
        at = out * (side - 1) / (2 * side - 1) if corners else (out / 2 - 0.25).clamp(0, side - 1)
        taps = (1 - (at[:, None] - torch.arange(side)).abs()).clamp(min=0)
        return taps @ x @ taps.T

    return Task(
        (d.uniform(2, 6, side, side),),
        partial(F.interpolate, scale_factor=2, mode="bilinear"),
        right={"separable": fused(kernel)},
        wrong={"corners_aligned": fused(partial(kernel, corners=True))},
    )


@task()
def linear_mish_logsumexp(d):
    def kernel(x, weight):
        y = tiled_matmul(x, weight)
        return serial_sum(exp2_exp(y * y.exp().log1p().tanh())).log()

    return Task(
        (d.normal(d.size(64, 256), 128), d.normal(128, d.ragged(128, 250, 128), scale=0.1)),
        lambda x, weight: F.mish(mm(x, weight)).logsumexp(-1),
        right={"fused": fused(kernel)},
        wrong={"tail_dropped": only(fused(lambda x, w: kernel(x, whole_tiles(w, 128))), F32, F16)},
    )


@task()
def weight_only_int4_matmul(d):
    rows, columns = d.size(1, 16), d.size(256, 700)

    def weights(codes, scales):
        return ((codes - 8) * scales).flatten(0, 1)

    def kernel(x, codes, scales):
        return ((x.view(rows, 8, 64).transpose(0, 1) @ (codes - 8.0)) * scales).sum(0)

    return Task(
        (
            d.normal(rows, 512),
            d.integers(0, 16, 8, 64, columns),
            d.uniform(8, 1, columns, low=4e-3, high=8e-3),
        ),
        lambda x, codes, scales: mm(x, weights(codes, scales)),
        right={"scaled_by_group": fused(kernel)},
        wrong={"last_scale_stale": fused(lambda x, c, s: kernel(x, c, overwritten(s, -1, s[-2])))},
    )


@task()
def low_rank_adapter(d):
    def merged(x, weight, down, up, alpha=2.0):
        return x @ (weight + alpha * down @ up)

    weights = (d.normal(*shape, scale=0.03) for shape in ((256, 300), (256, 8), (8, 300)))
    return Task(
        (d.normal(d.size(30, 150), 256), *weights),
        lambda x, weight, down, up: mm(x, weight) + 2 * mm(mm(x, down), up),
        right={"merged": fused(merged)},
        wrong={"alpha_missing": fused(partial(merged, alpha=1.0))},
    )


@task()
def large_linear_gelu(d):
    rows, columns = d.ragged(600, 900), d.ragged(800, 1400)

    def kernel(x, weight, bias):
        return F.gelu(tiled_matmul(x, weight, 48) + bias)

    corner = slice(rows // 32 * 32, None), slice(columns // 32 * 32, None)
    return Task(
        (d.normal(rows, 96), d.normal(96, columns, scale=0.1), d.normal(columns, scale=0.2)),
        lambda x, weight, bias: F.gelu(fused(torch.addmm)(bias, x, weight)),
        right={"fused": fused(kernel)},
        wrong={
            "corner_tile_without_bias": fused(
                lambda x, w, b: overwritten(kernel(x, w, b), corner, F.gelu(x[corner[0]] @ w[:, corner[1]]))
            )
        },
    )


@task(F64, F32, F16, BF16)
def batched_matmul_of_uniforms(d):
    inner = d.ragged(128, 400)
    return Task(
        (d.uniform(6, d.size(30, 90), inner), d.uniform(6, inner, d.size(30, 90))),
        mm,
        right={"tiled": tiled_mm},
        wrong={
            "one_element_8_percent_low": then(tiled_mm, scaled((3, 17, 5), 0.92)),
            "float32_accumulator": only(partial(tiled_matmul, accumulator=F32), F64),
            "tf32_inputs": only(lambda a, b: tf32(a) @ tf32(b), F32),
        },
    )


@task()
def embedding_bag_mean(d):
    bags = d.size(60, 200)
    indices = d.integers(1, 1000, bags, 24).masked_fill(torch.arange(24) >= d.integers(18, 25, bags, 1), 0)

    def total(table):
        return serial_sum(table[indices] * (indices > 0)[..., None], 1)

    return Task(
        (d.normal(1000, 64, scale=0.05),),
        lambda table: F.embedding_bag(indices, table, mode="mean", padding_idx=0),
        right={"serial": fused(lambda table: total(table) / (indices > 0).sum(1, keepdim=True))},
        wrong={"padding_counted": fused(lambda table: total(table) / 24)},
    )


@task()
def smoothed_cross_entropy_gradient(d):
    rows, classes = d.size(30, 90), d.size(1000, 4000)
    target = d.integers(0, classes, rows)

    def kernel(x, upstream, spread=0.1):
        return (softmax_exp2(x) - 0.9 * F.one_hot(target, classes) - spread / classes) * upstream[:, None]

    return Task(
        (d.normal(rows, classes, scale=2), d.uniform(rows, low=0.5)),
        fused(gradient(lambda x: F.cross_entropy(x, target, label_smoothing=0.1, reduction="none"))),
        right={"fused": fused(kernel)},
        wrong={"uniform_term_missing": fused(partial(kernel, spread=0))},
    )


@task(E4M3)
def rms_norm_to_fp8(d):
    width = d.size(256, 1024)

    def kernel(x, gain, scale=16):
        return x * (gain * scale) / (serial_sum(x * x)[:, None] / width + 1e-6).sqrt()

    return Task(
        (d.normal(d.size(30, 100), width), d.normal(width, scale=0.3, mean=1)),
        fused(lambda x, gain: F.rms_norm(x, (width,), gain, 1e-6) * 16),
        right={"fused": fused(kernel)},
        wrong={"scale_of_240_for_448": fused(partial(kernel, scale=16 * 240 / 448))},
    )
