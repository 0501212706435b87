"""Held-out losses, scientific kernels and awkward outputs. Measure on them, never tune on them."""

import math
from functools import partial

import torch
from torch.nn import functional as F

from ._parts import (
    causal,
    exp2_exp,
    fused,
    mm,
    overwritten,
    serial_scan,
    serial_sum,
    softmax_exp2,
    then,
    tiled_matmul,
    tiled_mm,
    tiled_sum,
    whole_tiles,
)
from ._task import BF16, E5M2, F16, F32, F64, Task, only, task
from .held_out import gradient, scaled


@task()
def huber_loss(d):
    count = d.size(20_000, 90_000)

    def kernel(x, target, offset=0.5):
        gap = (x - target).abs()
        return tiled_sum(torch.where(gap < 1, gap * gap / 2, gap - offset), 1024) / count

    return Task(
        (d.normal(count), d.normal(count)),
        F.huber_loss,
        right={"block_sums": fused(kernel)},
        wrong={"offset_missing": fused(partial(kernel, offset=0))},
    )


@task()
def distillation_loss(d):
    rows, classes = d.size(12, 24), d.size(300, 2000)

    def kernel(student, teacher, count=rows):
        gap = teacher.log_softmax(-1) - student.log_softmax(-1)
        return serial_sum(serial_sum(softmax_exp2(teacher) * gap)) / count

    return Task(
        (d.normal(rows, classes), d.normal(rows, classes)),
        lambda s, t: F.kl_div(s.log_softmax(-1), t.softmax(-1), reduction="batchmean"),
        right={"fused": fused(kernel)},
        wrong={"divided_by_n_minus_1": fused(partial(kernel, count=rows - 1))},
    )


@task()
def focal_loss_terms(d):
    shape = d.size(200, 800), 80
    positive = d.chance(0.02, *shape)

    def eager(x):
        loss = F.binary_cross_entropy_with_logits(x, positive.to(x.dtype), reduction="none")
        return (
            loss
            * torch.where(positive, (-x).sigmoid(), x.sigmoid()) ** 2
            * (0.75 - 0.5 * positive).to(x.dtype)
        )

    def kernel(x, alpha=0.25):
        z = torch.where(positive, -x, x)
        return F.softplus(z) * z.sigmoid().square() * torch.where(positive, alpha, 1 - alpha)

    return Task(
        (d.normal(*shape, scale=1.2, mean=-1),),
        fused(eager),
        right={"softplus": fused(kernel)},
        wrong={"alpha_of_0.3": fused(partial(kernel, alpha=0.3))},
    )


@task()
def cumulative_product(d):
    def blocked(x, carry=True):
        tiles = x.unflatten(-1, (-1, 64)).cumprod(-1)
        ends = tiles[..., -1].cumprod(-1) if carry else tiles[..., -1]
        return (tiles * F.pad(ends, (1, -1), value=1)[..., None]).flatten(1)

    return Task(
        (d.uniform(d.size(30, 100), 64 * d.size(3, 6), low=0.85, high=1.12),),
        fused(lambda x: x.cumprod(-1)),
        right={"blocked": fused(blocked)},
        wrong={"carry_from_one_block": fused(partial(blocked, carry=False))},
    )


@task(F64, F32, F16, BF16)
def pairwise_distances(d):
    def expanded(a, b):
        return (a.square().sum(1)[:, None] + b.square().sum(1) - 2 * tiled_matmul(a, b.T)).sqrt()

    width = d.size(16, 40)
    return Task(
        (d.normal(d.size(100, 300), width), d.normal(d.size(100, 300), width)),
        fused(partial(torch.cdist, compute_mode="donot_use_mm_for_euclid_dist")),
        right={"by_matmul": fused(expanded)},
        wrong={"last_feature_skipped": fused(lambda a, b: expanded(a[:, :-1], b[:, :-1]))},
    )


@task()
def cosine_similarity(d):
    shape = d.size(100, 400), d.ragged(256, 700)

    def kernel(a, b):
        return serial_sum(a * b) * (serial_sum(a * a) * serial_sum(b * b)).rsqrt()

    return Task(
        (d.normal(*shape), d.normal(*shape)),
        F.cosine_similarity,
        right={"one_pass": fused(kernel)},
        wrong={"tail_dropped": fused(lambda a, b: kernel(whole_tiles(a), whole_tiles(b)))},
    )


@task(F64, F32, F16)
def heat_stencil(d):
    def eager(u):
        for _ in range(8):
            p = F.pad(u, (1,) * 4)
            u = u + 0.2 * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u)
        return u

    def kernel(u, rate=0.2, steps=8):
        for _ in range(steps):
            p = F.pad(u, (1,) * 4)
            u = (1 - 4 * rate) * u + rate * ((p[1:-1, 2:] + p[1:-1, :-2]) + (p[2:, 1:-1] + p[:-2, 1:-1]))
        return u

    return Task(
        (d.uniform(d.size(100, 250), d.size(100, 250), high=100),),
        eager,
        right={"regrouped": fused(kernel)},
        wrong={
            "stale_buffer_returned": fused(partial(kernel, steps=7)),
            "float32_rate": only(partial(kernel, rate=torch.tensor(0.2).item()), F64),
        },
    )


@task(F64, F32)
def n_body_acceleration(d):
    count = d.ragged(200, 500)

    def eager(position, mass):
        gap = position - position[:, None]
        return (gap * (mass / (gap.square().sum(-1) + 1e-2) ** 1.5)[..., None]).sum(1)

    def kernel(position, mass, sources=count):
        gap = position[:sources] - position[:, None]
        inverse = (gap.square().sum(-1) + 1e-2).rsqrt()
        return serial_sum(gap * (mass[:sources] * inverse * inverse * inverse)[..., None], 1)

    return Task(
        (d.normal(count, 3), d.uniform(count, low=0.5, high=2)),
        eager,
        right={"serial": kernel},
        wrong={"last_body_skipped": partial(kernel, sources=count - 1)},
    )


@task(F64, F32)
def black_scholes(d):
    count = d.size(20_000, 60_000)

    def price(spot, strike, years, cdf=torch.special.ndtr, days=365):
        years = years * (365 / days)
        spread = 0.3 * years.sqrt()
        upper = ((spot / strike).log() + 0.065 * years) / spread
        return spot * cdf(upper) - strike * (-0.02 * years).exp() * cdf(upper - spread)

    return Task(
        (
            d.uniform(count, low=5, high=30),
            d.uniform(count, low=1, high=100),
            d.uniform(count, low=0.25, high=10),
        ),
        price,
        right={"erfc": partial(price, cdf=lambda x: torch.erfc(-x * math.sqrt(0.5)) / 2)},
        wrong={"year_of_360_days": partial(price, days=360)},
    )


@task()
def sgd_momentum_update(d):
    count = d.size(300_000, 600_000)

    def kernel(velocity, grad, weight, decay=0.01):
        return 0.9 * velocity + (grad + decay * weight)

    return Task(
        (d.normal(count, scale=3e-3), d.normal(count, scale=1e-3), d.normal(count, scale=0.05)),
        lambda velocity, grad, weight: velocity.mul(0.9).add(grad.add(weight, alpha=0.01)),
        right={"fused": fused(kernel)},
        wrong={
            "last_elements_not_updated": fused(
                lambda v, g, w: overwritten(kernel(v, g, w), slice(-3, None), v[-3:])
            )
        },
    )


@task()
def log_mel_power(d):
    centres = torch.linspace(2, 120, 40)[:, None]
    bank = (1 - (torch.arange(129) - centres).abs() / 3).clamp(min=0).T

    def eager(frames, periodic=True):
        window = torch.hann_window(256, periodic, dtype=frames.dtype)
        return (torch.fft.rfft(frames * window).abs().square() @ bank.to(frames.dtype)).log10()

    def kernel(frames):
        angles = (torch.arange(256)[:, None] * torch.arange(129) % 256) * (math.pi / 128)
        windowed = frames * torch.hann_window(256)
        return (((windowed @ angles.cos()) ** 2 + (windowed @ angles.sin()) ** 2) @ bank).log10()

    return Task(
        (d.normal(d.size(100, 300), 256, scale=0.02),),
        fused(eager),
        right={"dense_transform": fused(kernel)},
        wrong={"symmetric_window": only(fused(partial(eager, periodic=False)), F32)},
    )


@task()
def segment_decay_matrix(d):
    length = d.size(48, 96)

    def eager(rates):
        sums = (rates[..., None] * causal(length).T).cumsum(-2)
        return sums.masked_fill(causal(length), -torch.inf).exp()

    def kernel(rates, inclusive=False):
        sums = serial_scan(rates)
        return exp2_exp(sums[..., None] - (sums - inclusive * rates)[:, None]).tril()

    return Task(
        (d.uniform(8, length, low=-0.3, high=-0.01),),
        fused(eager),
        right={"difference_of_scans": fused(kernel)},
        wrong={"own_step_included": fused(partial(kernel, inclusive=True))},
    )


@task()
def top_k_filtered_logits(d):
    rows, vocabulary = d.size(8, 16), d.size(32_000, 50_000)
    logits = d.normal(rows, vocabulary, scale=3)
    dropped = logits < logits.float().topk(50).values[:, -1:]

    def kernel(x):
        return (x * (1 / 0.7)).masked_fill(dropped, -torch.inf)

    return Task(
        (logits,),
        lambda x: (x / 0.7).masked_fill(dropped, -torch.inf),
        right={"reciprocal": fused(kernel)},
        wrong={"one_row_at_another_temperature": then(fused(kernel), scaled(-1, 0.7 / 0.75))},
    )


@task()
def padded_batch_softmax(d):
    length = d.size(80, 160)
    lengths = d.integers(20, length, 6, 1, 1)

    def kernel(x, extra=0):
        return softmax_exp2(x.masked_fill(torch.arange(length) >= lengths + extra, -torch.inf))

    return Task(
        (d.normal(6, length, length, scale=2),),
        lambda x: (x + (torch.arange(length) >= lengths).to(x.dtype) * -1e4).softmax(-1),
        right={"masked_loads": fused(kernel)},
        wrong={"one_pad_token_seen": fused(partial(kernel, extra=1))},
    )


@task()
def embedding_gradient(d):
    count = d.size(600, 1500)
    tokens = (d.decades(0, 3.6, count) - 1).long()

    def kernel(table, upstream):
        return torch.zeros_like(table).index_add(0, tokens.flip(0), upstream.flip(0))

    return Task(
        (d.normal(4000, 96), d.normal(count, 96, scale=0.01)),
        fused(gradient(lambda table: F.embedding(tokens, table))),
        right={"other_order": fused(kernel)},
        wrong={"one_update_lost": fused(lambda table, up: kernel(table, overwritten(up, tokens.argmin())))},
    )


@task()
def dropout_of_squared_relu(d):
    shape = d.size(100, 300), d.size(200, 500)
    keep = d.chance(0.9, *shape)

    def kernel(x, scale=1 / 0.9):
        return torch.where(keep & (x > 0), x * x * scale, 0)

    return Task(
        (d.normal(*shape, mean=-1),),
        lambda x: x.relu().square() * keep / 0.9,
        right={"fused": fused(kernel)},
        wrong={
            "scaled_by_one_plus_p": only(fused(partial(kernel, scale=1.1)), F32, F16),
            "not_rescaled": only(fused(partial(kernel, scale=1)), BF16),
        },
    )


@task()
def residual_with_massive_activations(d):
    rows = d.size(60, 200)
    stream = overwritten(d.normal(rows, 384), (slice(0, None, 40), [7, 201]), 2500)

    def kernel(stream, x, weight):
        return stream + tiled_matmul(x, weight)

    return Task(
        (stream, d.normal(rows, 196), d.normal(196, 384, scale=0.05)),
        lambda stream, x, weight: stream + mm(x, weight),
        right={"fused": fused(kernel)},
        wrong={"k_tail_dropped": fused(lambda stream, x, w: kernel(stream, x[:, :192], w[:192]))},
    )


@task(F32, BF16)
def second_moment_of_tiny_gradients(d):
    shape = d.size(100, 300), d.size(100, 300)
    sizes = d.decades(-9, -4, shape[0], 1)
    grad, past = (d.normal(*shape) * sizes for _ in range(2))

    def kernel(moment, grad, beta=0.95):
        return moment + (1 - beta) * (grad * grad - moment)

    return Task(
        (past.square().to(d.dtype), grad.to(d.dtype)),
        lambda moment, grad: moment.mul(0.95).addcmul(grad, grad, value=0.05),
        right={"lerp": fused(kernel)},
        wrong={"square_in_float16": fused(lambda m, g: 0.95 * m + 0.05 * (g * g).half().float())},
    )


@task(F64, F32, BF16)
def planck_radiance(d):
    def kernel(microns, kelvin, constant=14387.77):
        inverse = 1 / microns
        return 1.191e14 * inverse**5 / (constant * inverse / kelvin).expm1()

    return Task(
        (d.uniform(d.size(200, 500), low=1, high=20), d.uniform(d.size(40, 100), 1, low=800, high=6000)),
        fused(lambda microns, kelvin: 1.191e14 / microns**5 / ((14387.77 / (microns * kelvin)).exp() - 1)),
        right={"expm1": fused(kernel)},
        wrong={"constant_of_14400": only(fused(partial(kernel, constant=14400)), F64, F32)},
    )


@task()
def gaussian_kernel_matrix(d):
    def kernel(x, width=2.0):
        return exp2_exp(serial_sum((x[:, None] - x).square()) * (-1 / width))

    return Task(
        (d.normal(d.size(150, 300), 6, scale=1.2),),
        fused(lambda x: (-(torch.cdist(x, x, compute_mode="donot_use_mm_for_euclid_dist") ** 2) / 2).exp()),
        right={"exp2": fused(kernel)},
        wrong={"width_2_percent_high": fused(partial(kernel, width=2.04))},
    )


@task()
def gradient_norm(d):
    count = d.size(20, 28) * 4096 + d.size(3000, 4000)

    def kernel(x):
        return tiled_sum(x * x, 4096).sqrt()

    return Task(
        (d.normal(count, scale=d.magnitude(1e-3, 1e-1)),),
        torch.linalg.vector_norm,
        right={"block_sums": fused(kernel)},
        wrong={"last_block_dropped": only(fused(lambda x: kernel(whole_tiles(x, 4096))), F32, F16)},
    )


@task()
def channel_means(d):
    side = d.size(20, 28)

    def kernel(x, count=side * side):
        return serial_sum(x.sum((0, 3))) / (4 * count)

    return Task(
        (d.uniform(4, 3, side, side, high=255),),
        lambda x: x.mean((0, 2, 3)),
        right={"by_rows": fused(kernel)},
        wrong={"pitch_for_width": fused(partial(kernel, count=side * (side + 1)))},
    )


@task()
def classifier_head(d):
    width = d.ragged(512, 2000)
    return Task(
        (d.uniform(1, width), d.normal(width, 10, scale=0.03), d.uniform(10, low=0.1, high=0.3)),
        fused(lambda x, weight, bias: torch.addmm(bias, x, weight)),
        right={"split_k": fused(lambda x, weight, bias: tiled_matmul(x, weight, 128) + bias)},
        wrong={"bias_added_by_both_splits": fused(lambda x, weight, bias: x @ weight + 2 * bias)},
    )


@task()
def point_transform(d):
    count = d.size(150_000, 300_000)

    def kernel(points, matrix, shift):
        return sum(points[:, axis, None] * matrix[axis] for axis in range(3)) + shift

    return Task(
        (d.normal(count, 3, scale=10), d.normal(3, 3), d.uniform(3, low=10, high=30)),
        fused(lambda points, matrix, shift: points @ matrix + shift),
        right={"rounds_each_step": kernel},
        wrong={"last_point_not_shifted": fused(lambda p, m, s: overwritten(kernel(p, m, s), -1, p[-1] @ m))},
    )


@task()
def triangular_matmul(d):
    side = d.ragged(100, 300)
    return Task(
        (d.uniform(side, side).tril(), d.uniform(side, side).tril()),
        mm,
        right={"tiled": tiled_mm},
        wrong={"last_term_skipped": lambda a, b: tiled_mm(a.tril(-1), b)},
    )


@task()
def box_overlap(d):
    def boxes():
        corner = d.uniform(d.size(150, 300), 2, high=200)
        return torch.cat([corner, corner + d.uniform(len(corner), 2, low=10, high=50)], 1)

    def overlap(a, b, pixel=0, divide=torch.div):
        sides = torch.minimum(a[:, None, 2:], b[:, 2:]) - torch.maximum(a[:, None, :2], b[:, :2])
        shared = (sides + pixel).clamp(min=0).prod(-1)
        first, second = ((x[:, 2:] - x[:, :2] + pixel).prod(-1) for x in (a, b))
        return divide(shared, first[:, None] + second - shared)

    return Task(
        (boxes(), boxes()),
        overlap,
        right={"reciprocal": fused(partial(overlap, divide=lambda x, y: x * y.reciprocal()))},
        wrong={"inclusive_pixels": fused(partial(overlap, pixel=1))},
    )


@task()
def token_log_probabilities(d):
    rows, vocabulary = d.size(12, 40), d.ragged(8192, 16_000, 4096)
    target = d.integers(0, 4096, rows)

    def kernel(x, keep=None):
        chunks = torch.stack([part.logsumexp(-1) for part in x.split(4096, -1)][:keep])
        return x[range(rows), target] - chunks.logsumexp(0)

    return Task(
        (d.normal(rows, vocabulary, scale=2),),
        lambda x: x.log_softmax(-1)[range(rows), target],
        right={"chunked": fused(kernel)},
        wrong={"last_chunk_dropped": only(fused(partial(kernel, keep=-1)), F32, F16)},
    )


@task(E5M2)
def leaky_relu_gradient_fp8(d):
    shape = d.size(60, 200), d.size(100, 400)

    def kernel(x, upstream, slope=0.2):
        return upstream * torch.where(x > 0, 1, slope)

    return Task(
        (d.normal(*shape), d.normal(*shape, scale=30)),
        fused(gradient(partial(F.leaky_relu, negative_slope=0.2))),
        right={"select": fused(kernel)},
        wrong={"default_slope": fused(partial(kernel, slope=0.01))},
    )
