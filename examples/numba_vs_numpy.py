"""Layer normalisation in NumPy, against one fused Numba loop.

    trueup run examples/numba_vs_numpy.py

NumPy makes a pass over the array for every step. The loop finishes each row while it is in the
cache, and adds in another order, so its answer differs in the last bits. No tolerance is given:
trueup runs the reference in float64 too, and sees whether the candidate stays as close to that
as float32 allows.
"""

import numba
import numpy as np

EPSILON = 1e-5


def inputs(rng):
    x = rng.standard_normal((512, 1000), dtype=np.float32)
    weight = rng.uniform(0.5, 1.5, 1000).astype(np.float32)
    return x, weight


def reference(x, weight):
    centred = x - x.mean(axis=1, keepdims=True)
    variance = (centred**2).mean(axis=1, keepdims=True)
    return centred / np.sqrt(variance + EPSILON) * weight


@numba.njit(fastmath={"reassoc", "contract"}, cache=True)
def candidate(x, weight):
    rows, width = x.shape
    out = np.empty_like(x)
    for row in range(rows):
        total = np.float32(0)
        for column in range(width):
            total += x[row, column]
        mean = total / np.float32(width)

        squares = np.float32(0)
        for column in range(width):
            squares += (x[row, column] - mean) ** 2
        scale = np.float32(1 / np.sqrt(squares / width + EPSILON))

        for column in range(width):
            out[row, column] = (x[row, column] - mean) * scale * weight[column]
    return out
