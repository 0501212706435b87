"""Sums, scans, pooling and scatter."""

import torch
from torch.nn import functional as F

from ._parts import fused, serial_scan, serial_sum, tiled_sum, whole_tiles
from ._task import BF16, F16, F32, F64, USUAL, Task, only, task


def blocked_scan(x, tile=128, carry=1):
    blocks, total = [], 0
    for part in x.split(tile, -1):
        blocks.append(serial_scan(part) + total * carry)
        total = blocks[-1][..., -1:]
    return torch.cat(blocks, -1)


@task(*USUAL, F64)
def row_sum(d):
    return Task(
        (d.normal(d.size(40, 130), d.ragged(4000, 12000, 256), scale=d.magnitude(0.01, 10)),),
        lambda x: x.sum(-1),
        right={"serial": fused(serial_sum)},
        wrong={
            "tail_dropped": lambda x: whole_tiles(x, 256).sum(-1),
            "narrow_accumulator": only(fused(lambda x: tiled_sum(x, 32, d.dtype)), F16, BF16),
        },
    )


@task()
def mean_squared_error(d):
    n = d.size(20_000, 200_000)
    return Task(
        (d.normal(n), d.normal(n)),
        lambda x, y: (x - y).square().mean(),
        right={"block_atomics": fused(lambda x, y: tiled_sum((x - y).square()) / n)},
        wrong={
            "block_lost": only(lambda x, y: tiled_sum((x - y)[256:].square()) / n, F32),
            "bfloat16_accumulator": fused(lambda x, y: tiled_sum((x - y).square(), 16, BF16) / n),
        },
    )


@task()
def cumsum(d):
    return Task(
        (d.normal(d.size(4, 30), d.size(1000, 8000), mean=d.random.choice([0, 0.5])),),
        fused(lambda x: x.cumsum(-1)),
        right={"serial": fused(serial_scan), "blocked": fused(blocked_scan)},
        wrong={"exclusive": fused(lambda x: x.cumsum(-1) - x)},
    )


@task()
def gated_recurrence(d):
    shape = d.size(100, 300), d.size(32, 128)

    def serial(x, decay):
        states = [x[0]]
        for value, factor in zip(x[1:], decay[1:], strict=True):
            states.append(states[-1] * factor + value)
        return torch.stack(states)

    def doubling(x, decay, levels=9):
        for shift in (2**level for level in range(levels)):
            x = torch.cat([x[:shift], x[shift:] + decay[shift:] * x[:-shift]])
            decay = torch.cat([decay[:shift], decay[shift:] * decay[:-shift]])
        return x

    return Task(
        (d.normal(*shape), d.uniform(*shape, low=0.92)),
        serial,
        right={"parallel_scan": fused(doubling)},
        wrong={"levels_missing": fused(lambda x, decay: doubling(x, decay, levels=6))},
    )


@task()
def average_pool(d):
    side = d.size(16, 50)

    def separable(x):
        return F.avg_pool2d(F.avg_pool2d(x, (1, 3), 1, (0, 1)), (3, 1), 1, (1, 0))

    return Task(
        (d.uniform(2, d.size(4, 24), side, side),),
        fused(lambda x: F.avg_pool2d(x, 3, 1, 1)),
        right={"separable": fused(separable)},
        wrong={"padding_not_counted": fused(lambda x: F.avg_pool2d(x, 3, 1, 1, count_include_pad=False))},
    )


@task()
def scatter_add(d):
    updates, rows, width = d.size(2000, 6000), d.size(100, 400), d.size(16, 64)
    add = fused(lambda x, index: x.new_zeros(rows, width).index_add(0, index, x))
    return Task(
        (d.normal(updates, width), d.integers(0, rows, updates)),
        add,
        right={"other_order": lambda x, index: add(x.flip(0), index.flip(0))},
        wrong={"updates_lost": lambda x, index: add(x[3:], index[3:])},
    )
