"""What a precise run tells `auto`: how far the reference itself is off, and so what a candidate may be."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trueup.arrays.array import Array, DerivedArray
from trueup.arrays.dtypes import DType
from trueup.arrays.standards.base import same_values
from trueup.arrays.standards.profile import Figures, Profile, profile

ALLOWANCE = 3  # times the reference's own error

# One order of summing can be far noisier than another. Float32 has room for that below half precision.
_FLOAT32_ALLOWANCE = 8
_FLOAT32_ROOM = Figures(rms=6.0, worst=32.0, bias=0.0)
_MOST_BIAS = 0.25  # so that zeros never pass

# The RMS and the overall factor, as shares of the scale, beyond which rounding is in doubt.
_EXPLAINED = {
    "float32": (2.0**-7, 2.0**-12),
    "float16": (2.0**-5, 2.0**-9),
    "bfloat16": (2.0**-4, 1.5 * 2.0**-7),
}


def reference_error(precise: Array, reference: Array, dtype: DType, unit: float) -> tuple[Array, Profile]:
    """The precise run, less fills that follow the dtype (`finfo.min`), and the reference's error."""
    own = profile(precise, reference, dtype, unit, math.inf)
    if own.sweep.totals.largest_difference > dtype.largest:
        precise = DerivedArray(
            partial(_in_range, largest=2 * dtype.largest), precise.dtype.widest, precise, reference
        )
        own = profile(precise, reference, dtype, unit, math.inf)
    return precise, own


def unexplained(own: Profile, dtype: DType, unit: float) -> str:
    """Why rounding cannot account for the reference's distance from the precise run, if it cannot."""
    rms, worst, bias = (abs(figure) * unit for figure in own.figures)
    most_rms, most_bias = _EXPLAINED[dtype.name]
    if rms <= most_rms and bias <= most_bias + 4 * _chance_bias(rms, own):
        return ""
    # Where terms cancel, the reference is the precise run plus noise, which leaves the factor alone. Another
    # epsilon moves it by about `rms`, and other random numbers by about `rms ** 2`.
    totals = own.sweep.totals
    widespread = worst < 30 * rms and totals.counted_error_squares > totals.error_squares / 2
    if widespread and rms * math.sqrt(own.weight) > 6 and bias < min(rms**2 / 4, _MOST_BIAS / ALLOWANCE):
        return ""
    return f"it differs from the reference by {rms:.2g} of the scale, more than rounding explains"


def widened(base: Figures, own: Profile, dtype: DType, unit: float) -> Figures:
    room = _FLOAT32_ROOM if dtype.bits == 32 else Figures(0.0, 0.0, 0.0)
    rms, worst, bias = (
        max(least, ALLOWANCE * abs(figure), min(_FLOAT32_ALLOWANCE * abs(figure), most))
        for least, figure, most in zip(base, own.figures, room, strict=True)
    )
    return Figures(rms, worst, min(max(bias, 4 * _chance_bias(rms, own)), _MOST_BIAS / unit))


def basis(precise: Array, reference: Array, candidate: Array, own: Profile) -> Array:
    """The precise run; but where only one of it and the reference is finite, either answer will do."""
    if not own.sweep.totals.clashes:
        return precise
    return DerivedArray(_either_special, precise.dtype.widest, precise, reference, candidate)


def _in_range(precise: NDArray[Any], reference: NDArray[Any], largest: float) -> NDArray[Any]:
    return np.where(np.isfinite(reference) & (np.abs(precise) > largest), reference, precise)


def _chance_bias(rms: float, own: Profile) -> float:
    return rms / math.sqrt(own.weight) if own.weight else 0.0


def _either_special(precise: NDArray[Any], reference: NDArray[Any], candidate: NDArray[Any]) -> NDArray[Any]:
    follows_precise = same_values(candidate, precise)
    follows_reference = ~np.isfinite(reference) & same_values(candidate, reference)
    return np.where(follows_reference | ~(np.isfinite(precise) | follows_precise), reference, precise)
