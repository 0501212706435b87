"""Arithmetic on one element that LLVM can vectorise, for every type that the scans read.

Numba has no 16-bit floats, so a `uint16` operand holds bfloat16 and an `int16` one holds float16.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from trueup.arrays.scans.compiling import by_type, instruction


@instruction
def bits_of(_: Any, value: Any) -> Any:
    """A float's bits as a signed integer."""
    whole = types.Integer.from_bitwidth(value.bitwidth)
    return whole(value), lambda _, builder, __, args: builder.bitcast(args[0], ir.IntType(value.bitwidth))


@instruction
def from_bits(_: Any, bits: Any, model: Any) -> Any:
    """The float of `model`'s type with these bits."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        fitted = context.cast(builder, args[0], bits, types.Integer.from_bitwidth(model.bitwidth))
        return builder.bitcast(fitted, context.get_value_type(model))

    return model(bits, model), emit


@instruction
def like(_: Any, model: Any, value: Any) -> Any:
    """`value` in `model`'s type. Without it, Numba widens every constant and counter to 64 bits."""
    return model(model, value), lambda context, builder, _, args: context.cast(builder, args[1], value, model)


@instruction
def _from_half(_: Any, bits: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.fpext(builder.bitcast(args[0], ir.HalfType()), ir.FloatType())

    return types.float32(bits), emit


@instruction
def plus(_: Any, total: Any, term: Any) -> Any:
    """One step of a sum, which keeps its type and may be taken in any order. All else stays strict IEEE."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        added = context.cast(builder, args[1], term, total)
        if isinstance(total, types.Float):
            return builder.fadd(args[0], added, flags=("reassoc", "contract"))
        return builder.add(args[0], added)

    return total(total, term), emit


@instruction
def product(_: Any, first: Any, second: Any) -> Any:
    """A product that may fuse with the `plus` that takes it."""
    return first(first, second), lambda _, builder, __, args: builder.fmul(*args, flags=("contract",))


def _choice(comparison: str) -> Any:
    def choose(_: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            other, flags = context.cast(builder, args[1], second, first), ("nnan", "nsz")
            keep = builder.fcmp_ordered(comparison, args[0], other, flags=flags)
            return builder.select(keep, args[0], other, flags=flags)

        return first(first, second), emit

    return instruction(choose)


# In the type of the first, and meaningless for NaN. `max` and `min` look for NaN and do not vectorise.
larger = _choice(">")
smaller = _choice("<")


@by_type
def load(array: Any, at: Any) -> Any:
    if array.dtype == types.uint16:
        return lambda array, at: from_bits(np.uint32(array[at]) << np.uint32(16), np.float32(0))
    if array.dtype == types.int16:
        return lambda array, at: _from_half(array[at])
    return lambda array, at: array[at]


@by_type
def widened(value: Any, model: Any) -> Any:
    """A float or complex value with the precision of `model`. Integers stay exact."""
    if isinstance(value, types.Float):
        return lambda value, model: like(model, value)
    if isinstance(value, types.Complex) and model == types.float64:
        return lambda value, model: np.complex128(value)
    return lambda value, model: value


@by_type
def is_finite(value: Any) -> Any:
    if isinstance(value, types.Integer):
        return lambda value: True
    if isinstance(value, types.Complex):
        return lambda value: is_finite(value.real) & is_finite(value.imag)
    return lambda value: abs(value) < like(value, math.inf)


@by_type
def magnitude(value: Any) -> Any:
    def modulus(value: Any) -> Any:  # hypot is a call, which stops vectorisation
        # A power of two near the size keeps the squares in range, and costs no digits.
        real, imaginary, infinity = value.real, value.imag, bits_of(like(value.real, math.inf))
        step = infinity & -infinity
        binade = min(
            max((bits_of(real) & infinity), (bits_of(imaginary) & infinity), step), infinity - 2 * step
        )
        inverse = from_bits(infinity - step - binade, real)
        real, imaginary = real * inverse, imaginary * inverse
        return np.sqrt(real * real + imaginary * imaginary) * from_bits(binade, real)

    if isinstance(value, types.Integer):
        return lambda value: abs(np.float64(value))
    return modulus if isinstance(value, types.Complex) else lambda value: abs(value)


@by_type
def distance(first: Any, second: Any) -> Any:
    def between_integers(first: Any, second: Any) -> Any:  # by halves, so that nothing wraps
        high = np.float64(first >> like(first, 32)) - np.float64(second >> like(second, 32))
        low = np.float64(np.uint32(first)) - np.float64(np.uint32(second))
        return abs(high * 2.0**32 + low)

    if isinstance(first, types.Integer):
        return between_integers
    return lambda first, second: magnitude(first - second)


@by_type
def times(value: Any, factor: Any) -> Any:
    if isinstance(value, types.Complex):
        return lambda value, factor: like(value, complex(value.real * factor, value.imag * factor))
    return lambda value, factor: value * factor


@by_type
def dot(first: Any, second: Any) -> Any:
    """The product, or for complex numbers the product as vectors in the plane."""
    if isinstance(first, types.Complex):
        return lambda first, second: first.real * second.real + first.imag * second.imag
    return lambda first, second: product(first, second)
