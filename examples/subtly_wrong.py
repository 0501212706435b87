"""A softmax that forgets the last, partial tile when it sums a row. This example is meant to fail.

    trueup run examples/subtly_wrong.py

It is right when the width is a multiple of the tile. At 4,099 outputs are about 0.07% too
large, and all are so small that `np.allclose(rtol=1e-4, atol=1e-4)` accepts them.
"""

import numpy as np

TILE = 128

parameters = [{"width": 4096}, {"width": 4099}]


def inputs(rng, width):
    return (rng.standard_normal((64, width), dtype=np.float32),)


def reference(x):
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def candidate(x):
    weights = x - x.max(axis=1, keepdims=True)
    np.exp(weights, out=weights)
    whole_tiles = x.shape[1] // TILE * TILE
    weights *= 1 / weights[:, :whole_tiles].sum(axis=1, keepdims=True)
    return weights
