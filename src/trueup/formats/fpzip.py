"""A decoder for the lossless float32 streams that CCCL stores its samples in.

The `fpzip` package crashes the process on a damaged stream, so this one checks every step. The same
functions run as plain Python on small inputs and compiled on large ones, where Numba's import pays.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from trueup.environment import usable_cores
from trueup.timing.measurement import Samples

COMPILE_ABOVE = 150_000  # samples

# The range coder's bytes for the fixed fields of the header: magic, version, float32, lossless.
_HEADER = bytes.fromhex("66707929870ef0ff")
_HEADER_BITS = (8, 8, 8, 8, 16, 8, 1, 7)
_MOST_SAMPLES = 1 << 26
_WORD = 0xFFFFFFFF
_SYMBOLS = 65


def is_supported(blob: bytes) -> bool:
    return blob.startswith(_HEADER[:-1])


def decode(blobs: Sequence[bytes]) -> list[Samples | None]:
    """The samples of each supported stream, or None where it is damaged."""
    edges = np.cumsum([0, *map(len, blobs)])
    data = b"".join(blobs)
    large = len(data) > 2 * COMPILE_ABOVE  # a sample takes about two bytes
    count_all, decode_all = _compiled() if large else (_count_all, _decode_all)
    stream: Any = np.frombuffer(data, np.uint8) if large else data
    counts = np.zeros(len(blobs), np.int64)
    count_all(stream, edges if large else edges.tolist(), counts)
    slots = np.cumsum([0, *counts.clip(min=0)])
    bits = np.empty(slots[-1], np.uint32)
    if large:
        from concurrent.futures import ThreadPoolExecutor

        def decode_share(share: tuple[int, int]) -> None:
            decode_all(stream, edges, slots, *share, bits, counts, *np.zeros((2, 128), np.int64))

        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(decode_share, pairwise([*range(0, len(blobs), 256), len(blobs)])))
    else:
        decode_all(stream, edges.tolist(), slots.tolist(), 0, len(blobs), bits, counts, [0] * 128, [0] * 128)
    values = bits.view(np.float32)
    spans = zip(pairwise(slots.tolist()), counts.tolist(), strict=True)
    return [values[start:end] if count >= 0 else None for (start, end), count in spans]


@cache
def _compiled() -> tuple[Callable[..., None], Callable[..., None]]:
    from numba.extending import overload

    from trueup.arrays.scans.compiling import kernel

    options = {"error_model": "numpy", "_nrt": False, "forceinline": True, "no_cpython_wrapper": True}
    inlined = partial(overload, jit_options=options, strict=False)
    for helper in (_feed, _settle, _take, _take_wide, _open, _rebuild, _decode_one):
        inlined(helper)(lambda *_, helper=helper: helper)
    inlined(_divide)(lambda *_: _divide_words)
    return kernel(_count_all), kernel(_decode_all)


# The coder's state: low end, range, code, and the position of the next byte.
State = tuple[int, int, int, int]


def _divide(top: int, bottom: int) -> int:
    return top // bottom


def _divide_words(top: int, bottom: int) -> np.int64:
    """The same when compiled, and twice as fast as signed 64-bit division."""
    return np.int64(np.uint32(top) // np.uint32(bottom))


def _feed(data: Any, low: int, span: int, code: int, at: int) -> State:
    byte = data[at] if at < len(data) else 0
    return (low << 8) & _WORD, span, ((code << 8) | byte) & _WORD, at + 1


def _settle(data: Any, low: int, span: int, code: int, at: int) -> State:
    while span and not ((low ^ (low + span)) & _WORD) >> 24:
        low, span, code, at = _feed(data, low, (span << 8) & _WORD, code, at)
    if span < 1 << 16:
        low, span, code, at = _feed(data, low, span, code, at)
        low, span, code, at = _feed(data, low, span, code, at)
        span = -low & _WORD
    return low, max(span, 1 << 16), code, at  # only a damaged stream needs the floor


def _take(data: Any, state: State, bits: int) -> tuple[int, State]:
    low, span, code, at = state
    span >>= bits
    value = _divide((code - low) & _WORD, span)
    return value, _settle(data, (low + span * value) & _WORD, span, code, at)


def _take_wide(data: Any, state: State, bits: int) -> tuple[int, State]:
    value, state = _take(data, state, min(bits, 16))
    if bits > 16:
        upper, state = _take(data, state, bits - 16)
        value += (upper & 0xFFFF) << 16
    return value, state


def _open(data: Any, start: int) -> tuple[int, State]:
    """Read the header: the number of samples, or -1 if it is not that of a flat array."""
    state = (0, _WORD, 0, start)
    for _ in range(4):
        state = _feed(data, *state)
    for bits in _HEADER_BITS:
        _, state = _take(data, state, bits)
    count = 1
    for _ in range(4):
        size, state = _take_wide(data, state, 32)
        count = min(count * size, _MOST_SAMPLES + 1)
    return (count if count <= _MOST_SAMPLES else -1), state


def _rebuild(weights: Any, bounds: Any) -> int:
    """Freeze the symbols' bounds, halve their weights, and return the weight that is left to hand out."""
    total, spare = 0, 1 << 16
    for symbol in range(_SYMBOLS):
        bounds[symbol] = total
        total += weights[symbol]
        weights[symbol] = (weights[symbol] >> 1) | 1
        spare -= weights[symbol]
    return spare


def _decode_one(data: Any, state: State, end: int, out: Any, weights: Any, bounds: Any) -> bool:
    for symbol in range(len(bounds)):
        weights[symbol] = 1009 if symbol < 16 else 1008
        bounds[symbol] = 1 << 16
    period, used, key = 12, 0, 1 << 31
    step, rest = divmod(_rebuild(weights, bounds), period)
    for index in range(len(out)):
        low, span, code, at = state
        span >>= 16
        target = _divide((code - low) & _WORD, span)
        if target >> 16 or at > end:
            return False
        symbol = 0
        for stride in (64, 32, 16, 8, 4, 2, 1):
            symbol += stride * (bounds[symbol + stride] <= target)
        low = (low + span * bounds[symbol]) & _WORD
        state = _settle(data, low, span * (bounds[symbol + 1] - bounds[symbol]), code, at)
        if used == period:
            period, used = min(2 * period, 1024), 0
            step, rest = divmod(_rebuild(weights, bounds), period)
        weights[symbol] += step + (used >= period - rest)
        used += 1
        if symbol != 32:
            bits = abs(symbol - 32) - 1
            extra, state = _take_wide(data, state, bits)
            key = (key + ((1 << bits) + extra) * (1 if symbol > 32 else -1)) & _WORD
        out[index] = key - (1 << 31) if key >> 31 else ~key & _WORD
    return state[3] <= end


def _count_all(data: Any, edges: Any, counts: Any) -> None:
    for blob in range(len(counts)):
        count = _open(data, edges[blob])[0]
        # Even a constant array needs a byte for every few thousand samples.
        counts[blob] = count if count <= 8192 * (edges[blob + 1] - edges[blob]) else -1


def _decode_all(
    data: Any,
    edges: Any,
    slots: Any,
    first: int,
    last: int,
    bits: Any,
    counts: Any,
    weights: Any,
    bounds: Any,
) -> None:
    for blob in range(first, last):
        state, out = _open(data, edges[blob])[1], bits[slots[blob] : slots[blob + 1]]
        if not _decode_one(data, state, edges[blob + 1], out, weights, bounds):
            counts[blob] = -1
