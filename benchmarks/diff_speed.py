"""`trueup.diff` beside its peers, in one run. Each time is the best of several.

python -m benchmarks.diff_speed [main] [small] [standards] [dtypes] [layouts]
"""

import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch

import trueup
from benchmarks import peers
from trueup.arrays.array import Array, PackedArray
from trueup.arrays.dtypes import DTYPES
from trueup.environment import describe, usable_cores

SIDE = 8192  # 2**26 elements


def best(call, repeats=7):
    call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def once(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def reading(*tensors):
    """The time to read these once, on all cores."""
    pieces = [piece for side in tensors for piece in side.view(torch.uint8).flatten().chunk(usable_cores())]
    with ThreadPoolExecutor(usable_cores()) as pool:
        return best(lambda: list(pool.map(np.max, [piece.numpy() for piece in pieces])))


def near_pair(dtype, shape=(SIDE, SIDE)):
    """Two roundings of nearly the same values."""
    exact = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    return exact.to(dtype), (exact * (1 + 2.0**-22)).to(dtype)


def row(label, seconds, **others):
    ratios = "".join(
        f"  {name} {other * 1e3:.3g} ms ({other / seconds:.2f}x)" for name, other in others.items()
    )
    print(f"{label:44}{seconds * 1e3:9.3g} ms{ratios}", flush=True)


def main():
    for dtype in (torch.float32, torch.bfloat16, torch.float16):
        reference, candidate = near_pair(dtype)
        beside = {"read": reading(reference, candidate)}
        beside["torch"] = best(partial(torch.testing.assert_close, candidate, reference), 1)
        if dtype is torch.float32:
            beside["numpy"] = best(partial(np.allclose, candidate.numpy(), reference.numpy()), 2)
        wrong = {"all wrong": reference + 1, "all NaN": reference * np.nan, "one wrong": candidate.clone()}
        wrong["one wrong"][100, 100] = 99
        wrong["1% wrong"] = candidate + (torch.rand(SIDE, SIDE) < 0.01)
        for standard in ("auto", "torch_assert_close"):
            assert trueup.diff(reference, candidate, standard).passed
            passing = best(partial(trueup.diff, reference, candidate, standard))
            row(f"{dtype} {standard}", passing, **beside)
            for name, side in wrong.items():
                failing = best(partial(trueup.diff, reference, side, standard), 4)
                tracemalloc.start()
                assert not trueup.diff(reference, side, standard).passed
                peak = tracemalloc.get_traced_memory()[1]
                tracemalloc.stop()
                print(f"    {name:12}{failing / passing:5.2f}x the passing time, {peak / 1e6:.1f} MB")


def small():
    for dtype in (torch.float32, torch.bfloat16):
        for shape in ((4096,), (64, 64)):
            reference, candidate = near_pair(dtype, shape)
            peer = best(partial(torch.testing.assert_close, candidate, reference), 2000)
            for standard in ("auto", "torch_assert_close"):
                own = best(partial(trueup.diff, reference, candidate, standard), 2000)
                row(f"{dtype} {list(shape)} {standard}", own, torch=peer)


def standards():
    tensors = near_pair(torch.float32)
    read, (reference, candidate) = reading(*tensors), (side.numpy() for side in tensors)
    names = (
        "isclose binary_equal cosine requant stat_rel_err mix_tolerance cross_check accordo "
        "torch_assert_close numpy_allclose numpy_max_ulp polygraphy_simple"
    )
    for name in names.split():
        third = {"third": candidate} if name == "cross_check" else {}
        own = best(partial(trueup.diff, reference, candidate, name, **third), 3)
        row(name, own, numpy=once(partial(getattr(peers, name), reference, candidate, **third)), read=read)
    codes = [(side * 20).to(torch.int8).numpy() for side in tensors]
    row("quant", best(partial(trueup.diff, *codes, "quant"), 3), numpy=once(partial(peers.requant, *codes)))


def dtypes():
    normal = np.random.default_rng(0).standard_normal((SIDE, SIDE), np.float32)
    single = best(partial(trueup.diff, normal, normal.copy()))
    for dtype in DTYPES.values():
        if dtype.bits <= 16:
            finite = np.flatnonzero(np.isfinite(dtype.table)).astype(f"u{dtype.storage.itemsize}")
            stored = np.resize(np.random.default_rng(0).choice(finite, 1_000_003), normal.shape)
            stored = stored.view(dtype.storage)
        elif dtype.name == "complex32":
            stored = np.tile(normal.astype(np.float16), 2).view(dtype.storage)
        else:
            stored = (np.abs(normal) * 1000).astype(dtype.storage)
        if dtype.bits == 4:
            sides = [PackedArray(stored[: SIDE // 2].copy(), dtype, stored.shape) for _ in range(2)]
        else:
            sides = [Array(stored, dtype), Array(stored.copy(), dtype)]
        seconds = best(partial(trueup.diff, *sides), 2)
        rate = single / seconds * max(1, dtype.bits / 32)
        print(f"{dtype.name:20}{seconds * 1e3:7.0f} ms  {rate:.2f} of float32's elements or bytes a second")


def layouts():
    reference, candidate = near_pair(torch.float32)
    views = {
        "vector": lambda x: x.view(-1),
        "64 columns": lambda x: x.view(-1, 64),
        "4 columns": lambda x: x.view(-1, 4),
        "2 rows": lambda x: x.view(2, -1),
        "transposed": lambda x: x.T,
        "every other column": lambda x: x[:, ::2],
        "channels last": lambda x: x.view(64, 128, 128, 64).permute(0, 3, 1, 2),
        "heads swapped": lambda x: x.view(16, 2048, 32, 64).transpose(1, 2),
    }
    cases = {name: (view(reference), view(candidate)) for name, view in views.items()}
    cases["one side transposed"] = reference, candidate.T.contiguous().T
    cases["causal mask"] = tuple(
        side.masked_fill(torch.ones(SIDE, SIDE, dtype=torch.bool).triu(1), -np.inf)
        for side in (reference, candidate)
    )
    for name, sides in cases.items():
        peer = once(partial(torch.testing.assert_close, *sides))
        for standard in ("auto", "torch_assert_close"):
            row(f"{name}, {standard}", best(partial(trueup.diff, *sides, standard), 2), torch=peer)
    row("float32 against bfloat16", best(partial(trueup.diff, reference, candidate.bfloat16()), 2))
    row("with a precise run", best(partial(trueup.diff, reference, candidate, precise=reference.double()), 2))


if __name__ == "__main__":
    print(describe())
    parts = {part.__name__: part for part in (main, small, standards, dtypes, layouts)}
    for name in sys.argv[1:] or parts:
        parts[name]()
