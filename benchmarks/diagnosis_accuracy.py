"""How often the diagnosis names a generated fault, and how often it names something that is not there.

python -m benchmarks.diagnosis_accuracy [ROUNDS] [SEED]
"""

import sys
from collections import Counter

import ml_dtypes
import numpy as np

import trueup

PLACES = {"last_rows", "last_columns", "tile", "stride", "batch", "channel", "scattered"}
ANYWHERE = {"everywhere"}


def reference_for(rng):
    rank = rng.choice([2, 2, 3, 4])
    large = rng.random() < 0.2
    shape = [*rng.integers(3, 9, rank - 2), *rng.integers(24, 1500 // rank if large else 160, 2)]
    if rng.random() < 0.4:
        shape[-2] = shape[-1]
    draw = rng.choice(
        [rng.standard_normal, rng.standard_normal, rng.random, lambda size: rng.laplace(size=size)]
    )
    return draw(shape) * 10 ** rng.uniform(-2, 2)


def place(rng, kind, shape):
    """A mask of the elements that a fault touches."""
    mask, (rows, columns) = np.zeros(shape, bool), shape[-2:]
    if kind == "last_rows":
        mask[..., -rng.integers(1, rows // 4) :, :] = True
    elif kind == "last_columns":
        mask[..., -rng.integers(1, columns // 4) :] = True
    elif kind == "tile":
        side = rng.choice([4, 8]) * (4 if min(rows, columns) > 128 else 1)
        top, left = (rng.integers(length // side) * side for length in (rows, columns))
        mask[
            (
                *(rng.integers(length) for length in shape[:-2]),
                slice(top, top + side),
                slice(left, left + side),
            )
        ] = True
    elif kind == "stride":
        step = rng.choice([2, 3, 4, 8])
        (mask.reshape(-1) if rng.random() < 0.5 else mask)[..., rng.integers(step) :: step] = True
    elif kind == "batch":
        mask[rng.integers(shape[0])] = True
    elif kind == "channel":
        mask[:, rng.integers(shape[1])] = True
    elif kind == "scattered":
        mask.flat[rng.integers(mask.size, size=rng.integers(10, max(20, mask.size // 100)))] = True
    return mask | (kind == "everywhere")


def transposed(rng, x):
    return np.swapaxes(x, -1, -2).reshape(x.shape)


def axes_permuted(rng, x):
    return np.moveaxis(x, -1, rng.integers(x.ndim - 2)).reshape(x.shape)


def shifted(rng, x):
    moved = np.roll(x, rng.choice([-1, 1, 1, 2, -3, 8]), rng.choice([-1, -2]))
    if rng.random() < 0.5:
        moved[..., 0] = 0
    return moved


def growing(rng, x):
    ramp = np.linspace(0, 1, x.shape[-1]) ** rng.choice([0.5, 1, 2])
    return x + ramp * rng.standard_normal(x.shape) * x.std() * rng.uniform(0.2, 0.6)


def saturated(rng, x):
    limit = np.quantile(np.abs(x), rng.uniform(0.5, 0.7))
    return np.clip(x, -limit, limit)


def rounded(rng, x):
    return x.astype(np.float32).astype(rng.choice([np.float16, ml_dtypes.bfloat16])).astype(x.dtype)


# What becomes of the values. "garbage" has no kind, so any that is named for it is wrong.
LOCAL = {
    "zero": lambda rng, x: 0 * x,
    "unwritten": lambda rng, x: np.full_like(x, -7.25 * x.std()),
    "nan": lambda rng, x: x * np.nan,
    "scaled": lambda rng, x: x * rng.choice([0.5, 0.8, 1.25, 2, 8]),
    "offset": lambda rng, x: x + x.std() * rng.choice([-1, 0.5, 3]),
    "sign_flipped": lambda rng, x: -x,
    "garbage": lambda rng, x: x + rng.standard_normal(x.shape) * x.std(),
}
GLOBAL = {
    fault.__name__: fault for fault in (transposed, axes_permuted, shifted, growing, saturated, rounded)
}


def trials(rounds, seed):
    """The kinds that were planted, and the kinds that were named."""
    rng = np.random.default_rng(seed)
    faults = [(where, what) for where in sorted(PLACES | ANYWHERE) for what in LOCAL]
    faults += 4 * [("everywhere", what) for what in GLOBAL]
    for where, what in faults * rounds:
        least_rank = 4 if where == "channel" else 3 if where == "batch" or what == "axes_permuted" else 2
        while (exact := reference_for(rng)).ndim < least_rank:
            pass
        dtype = np.float32 if what == "rounded" else rng.choice([np.float32, np.float16, ml_dtypes.bfloat16])
        faulty = np.where(place(rng, where, exact.shape), (LOCAL | GLOBAL)[what](rng, exact), exact)
        noise = 1 + 2.0**-20 * rng.standard_normal(exact.shape)
        (output,) = trueup.diff((exact * noise).astype(dtype), faulty.astype(dtype)).outputs
        yield {where, what} - {"everywhere", "garbage"}, {finding.kind for finding in output.diagnosis}


def measure(rounds, seed):
    """The share of planted kinds that were named, the share of faults given a wrong kind, and the slips."""
    planted = named = count = wrong = 0
    slips = Counter()
    for truth, found in trials(rounds, seed):
        planted, named = planted + len(truth), named + len(truth & found)
        count, wrong = count + 1, wrong + bool(found - truth)
        if truth != found:
            slips[" + ".join(sorted(truth)), " + ".join(sorted(found))] += 1
    return named / planted, wrong / count, count, slips


if __name__ == "__main__":
    right, wrong, count, slips = measure(*map(int, sys.argv[1:] + ["20", "100"][len(sys.argv) - 1 :]))
    print(f"{count} faults: {right:.1%} of planted kinds named; a wrong kind named for {wrong:.1%}")
    for (truth, found), times in slips.most_common(25):
        print(f"  {times:3}x  {truth or 'nothing'} -> {found or 'nothing'}")
