"""Tails and quantiles of the normal and Student's t distributions, for numbers or whole arrays.

Importing `scipy.special` takes longer than all the rest of a `compare`, so the few functions that
we need are here, and the tests hold them to SciPy's values.
"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_MOST_FREEDOM = 1e7  # beyond it t is normal for every purpose, and log-gamma loses its digits
_STEPS = 500

_erfc = np.vectorize(math.erfc, otypes=[float])
_log_gamma = np.vectorize(math.lgamma, otypes=[float])
_inverse_normal = np.vectorize(NormalDist().inv_cdf, otypes=[float])


def normal_tail(z: ArrayLike) -> Any:
    """The chance that a standard normal value exceeds `z`."""
    return _erfc(np.asarray(z, float) / math.sqrt(2))[()] / 2


def normal_quantile(tail: ArrayLike) -> Any:
    """The value that is exceeded with chance `tail`: 1.96 for 0.025."""
    return -_inverse_normal(tail)[()]


def t_tail(t: ArrayLike, freedom: ArrayLike) -> Any:
    """The chance that Student's t exceeds `t`. The degrees of freedom may be fractional or infinite."""
    t, freedom = np.asarray(t, float), np.minimum(np.asarray(freedom, float), _MOST_FREEDOM)
    beyond = _upper_tail(np.abs(t), freedom, _log_beta(freedom))
    return np.where(t < 0, 1 - beyond, beyond)[()]


def t_quantile(tail: ArrayLike, freedom: ArrayLike) -> Any:
    """The value that Student's t exceeds with chance `tail`: 2.78 for 0.025 and 4 degrees of freedom."""
    tail, freedom = np.asarray(tail, float), np.minimum(np.asarray(freedom, float), _MOST_FREEDOM)
    beyond = np.minimum(np.minimum(tail, 1 - tail), 0.5 - 1e-12)
    log_beta = _log_beta(freedom)
    t = normal_quantile(beyond) + np.zeros_like(freedom)
    for _ in range(_STEPS):  # Newton's method on log-log axes, where the tail is nearly straight
        reached = _upper_tail(t, freedom, log_beta)
        density = np.exp(-(freedom + 1) / 2 * np.log1p(t * t / freedom) - log_beta) / np.sqrt(freedom)
        miss = np.log(reached / beyond)
        t = t * np.exp(miss * reached / (density * t))
        if not np.any(np.abs(miss) > 1e-6):
            break
    return (np.sign(0.5 - tail) * t)[()]


def _log_beta(freedom: Floats) -> Any:
    return _log_gamma(freedom / 2) + math.lgamma(0.5) - _log_gamma(freedom / 2 + 0.5)


def _upper_tail(t: Floats, freedom: Floats, log_beta: Floats) -> Any:
    """Half the incomplete beta function I_x(freedom / 2, 1 / 2), where x = freedom / (freedom + t^2)."""
    half = freedom / 2
    with np.errstate(divide="ignore", over="ignore"):
        ratio = t * t / freedom
        x, rest = 1 / (1 + ratio), 1 / (1 + 1 / ratio)
        front = np.exp(-half * np.log1p(ratio) + np.log(rest) / 2 - log_beta)
    direct = x < (half + 1) / (half + 2.5)  # on the other side, the mirrored fraction converges faster
    a, b = np.where(direct, half, 0.5), np.where(direct, 0.5, half)
    part = front * _beta_fraction(a[()], b[()], np.where(direct, x, rest)[()]) / a
    return np.where(direct, part, 1 - part) / 2


def _beta_fraction(a: Any, b: Any, x: Any) -> Any:
    """The incomplete beta function's continued fraction, by Lentz's method."""
    upper, lower = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    value = lower
    for m in range(1, _STEPS):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            upper, lower = 1 + term / upper, 1 / (1 + term * lower)
            value = value * upper * lower
        if not (abs(upper * lower - 1) > 1e-10).any():
            break
    return value
