"""Outputs with masks, outliers, wide ranges, whole numbers and odd shapes."""

import torch

from ._parts import (
    causal,
    exp2_exp,
    fused,
    lose_one,
    mm,
    overwritten,
    serial_sum,
    softmax_exp2,
    then,
    tiled_mm,
)
from ._task import BF16, F16, F32, Task, only, task
from .products import drop_k_tail


def _split_k(a, b):
    """Store two partial products in the output's dtype and add them, as GPU libraries may by default."""
    first, second = map(mm, a.chunk(2, -1), b.chunk(2, -2))
    return first + second


def _masked_scores(d, fill):
    n, k = d.size(60, 300), d.ragged(64, 128)

    def masked(product, diagonal=0):
        return lambda a, b: product(a, b).masked_fill(causal(n, diagonal), fill)

    return Task(
        (d.normal(n, k), d.normal(k, n, scale=k**-0.5)),
        masked(mm),
        right={"split_k": masked(_split_k)},
        wrong=(
            {"mask_off_by_one": masked(mm, 1)}
            if fill == -torch.inf
            else {"k_tail_dropped": masked(drop_k_tail)}
        ),
    )


def _product(a, b, wrong=None):
    return Task((a, b), mm, right={"split_k": _split_k}, wrong=wrong or {"k_tail_dropped": drop_k_tail})


@task()
def masked_with_infinity(d):
    return _masked_scores(d, -torch.inf)


@task()
def masked_with_large_fill(d):
    return _masked_scores(d, -1e4 if d.dtype == F16 else -1e9)


@task()
def masks_added_twice(d):
    n, k = d.size(60, 200), d.ragged(64, 128)
    bias = -1e4 * (causal(n).float() + (torch.arange(n) > 0.7 * n))
    return Task(
        (d.normal(n, k), d.normal(k, n, scale=0.3), bias.to(d.dtype)),
        lambda a, b, bias: mm(a, b) + bias,
        right={"fused": fused(lambda a, b, bias: tiled_mm(a, b) + bias)},
        wrong={"k_tail_dropped": lambda a, b, bias: drop_k_tail(a, b) + bias},
    )


@task()
def causal_probabilities(d):
    n = d.size(100, 350)
    return Task(
        (d.normal(2, n, n, scale=2),),
        lambda x: x.masked_fill(causal(n), -torch.inf).softmax(-1),
        right={"exp2": fused(lambda x: softmax_exp2(x.masked_fill(causal(n), -1e9)))},
        wrong={"masked_after_softmax": lambda x: x.softmax(-1).masked_fill(causal(n), 0)},
    )


@task()
def wide_softmax(d):
    return Task(
        (d.uniform(d.size(2, 6), d.size(50_000, 200_000)),),
        lambda x: x.softmax(-1),
        right={"tiled": fused(softmax_exp2)},
        wrong={"uniform": lambda x: torch.full_like(x, 1 / x.shape[-1])},
    )


@task()
def sparse_output(d):
    k = d.ragged(64, 256)

    def rare(product):
        return fused(lambda a, b: (product(a, b) - 2.6).relu())

    return Task(
        (d.normal(d.size(100, 400), k), d.normal(k, d.size(100, 400), scale=k**-0.5)),
        rare(mm),
        right={"tiled": rare(tiled_mm)},
        wrong={"one_element_lost": then(rare(mm), lose_one)},
    )


@task()
def outlier_channels(d):
    k, n = d.ragged(128, 512), d.size(100, 400)
    scale = torch.where(torch.arange(n) % 50 == 7, d.magnitude(100, 2000), 1.0) * k**-0.5
    return _product(
        d.normal(d.size(50, 200), k), d.normal(k, n, scale=scale), {"one_element_lost": then(mm, lose_one)}
    )


@task()
def rows_of_many_scales(d):
    m, k, reach = d.size(50, 200), d.ragged(128, 512), 2 if d.dtype == F16 else 6
    scale = d.decades(-reach, reach, m, 1)
    return _product(
        d.normal(m, k, scale=scale),
        d.normal(k, d.size(50, 200), scale=0.1),
        {"smallest_row_unwritten": then(mm, lambda y: overwritten(y, scale.argmin()))},
    )


@task()
def wide_range_exp(d):
    reach = 9 if d.dtype == F16 else 40
    return Task(
        (d.uniform(d.size(50, 200), d.size(50, 300), low=-reach, high=reach),),
        torch.exp,
        right={"exp2": fused(exp2_exp)},
        wrong={"input_clamped": lambda x: x.clamp(max=0.95 * reach).exp()},
    )


@task()
def subnormal_output(d):
    k, root = d.ragged(64, 128), (torch.finfo(d.dtype).tiny / 30) ** 0.5
    return _product(
        d.normal(90, k, scale=root), d.normal(k, 70, scale=root), {"doubled": lambda a, b: 2 * mm(a, b)}
    )


@task(F32, BF16)
def tiny_output(d):
    k = d.ragged(64, 512)
    return _product(d.normal(90, k, scale=d.magnitude(1e-16, 1e-6)), d.normal(k, 70, scale=1e-10))


@task()
def huge_output(d):
    k, scale = d.ragged(64, 128), 900 if d.dtype == F16 else d.magnitude(1e20, 1e35)
    return _product(d.normal(90, k, scale=scale), d.normal(k, 70))


@task(F32, F16, torch.int64)
def histogram(d):
    bins = d.size(30, 300)

    def count(ones, index):
        return ones.new_zeros(bins).index_add(0, index, ones)

    samples = bins * d.size(20, 600)
    return Task(
        (torch.ones(samples, dtype=d.dtype), d.integers(0, bins, samples)),
        fused(count),
        right={"bincount": lambda ones, index: index.bincount(minlength=bins).to(ones.dtype)},
        wrong={"one_update_lost": fused(lambda ones, index: count(ones[1:], index[1:]))},
    )


@task()
def skinny_output(d):
    k = d.ragged(64, 256)
    return _product(
        d.normal(d.size(1000, 8000), k), d.normal(k, d.size(1, 3)), {"one_element_lost": then(mm, lose_one)}
    )


@task()
def high_rank_output(d):
    batch, k = (d.size(2, 5), 1, d.size(3, 7), d.size(2, 9)), d.ragged(32, 96)
    return _product(d.normal(*batch, 3, k), d.normal(*batch, k, 2))


@task()
def short_vector(d):
    k = d.ragged(64, 128)
    return _product(d.normal(d.size(4, 10), k), d.normal(k, 1))


@task()
def constant_output(d):
    return Task(
        (d.normal(d.size(50, 500), d.size(100, 400)),),
        lambda x: x.softmax(-1).sum(-1),
        right={"serial": fused(lambda x: serial_sum(softmax_exp2(x)))},
        wrong={"last_term_dropped": only(fused(lambda x: x.softmax(-1)[:, :-1].sum(-1)), F32, F16)},
    )
