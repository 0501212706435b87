"""Straightforward NumPy versions of the named standards, in float64: what one would write from their rules.

They are the baseline of `diff_speed.py`, and the oracle of the property tests.
"""

import numpy as np


def _pairs(reference, candidate):
    """Both sides in float64, which pairs are finite, and which clash."""
    r, c = reference.astype(np.float64), candidate.astype(np.float64)
    finite = np.isfinite(r) & np.isfinite(c)
    return r, c, finite, ~finite & (r != c) & ~(np.isnan(r) & np.isnan(c))


def _finite_errors(reference, candidate):
    r, c, finite, clash = _pairs(reference, candidate)
    return np.abs(c[finite] - r[finite]), np.abs(r[finite]), clash.sum()


def isclose(reference, candidate, rtol=1e-4, atol=1e-8, ptol=1e-4):
    error, size, clashes = _finite_errors(reference, candidate)
    bad = (error > atol + rtol * size).sum() + clashes
    return not clashes and bad / reference.size <= ptol, {"mismatch_count": bad}


def binary_equal(reference, candidate):
    bits = f"u{reference.itemsize}"
    bad = (
        (reference.view(bits) != candidate.view(bits)) & ~(np.isnan(reference) & np.isnan(candidate))
    ).sum()
    return not bad, {"mismatch_count": bad}


def cosine(reference, candidate, rtol=0.01):
    r, c, finite, clash = _pairs(reference, candidate)
    r, c = r[finite], c[finite]
    if clash.any():
        return False, {}
    if r.any() and c.any():
        r, c = r / np.abs(r).max(), c / np.abs(c).max()
        similarity = r @ c / (np.linalg.norm(r) * np.linalg.norm(c))
    else:
        similarity = float(r.any() == c.any())
    return 1 - similarity <= rtol, {"cosine": similarity}


def requant(reference, candidate):
    return isclose(reference, candidate, rtol=0, atol=1, ptol=0)


def stat_rel_err(reference, candidate, threshold=2.0**-13, floor=2.0**-23):
    error, size, clashes = _finite_errors(reference, candidate)
    if clashes or not error.size:
        return not clashes, {"mere": None, "mare": None}
    relative = error / (size + floor)
    mere, mare = relative.mean(), relative.max()
    return mere < threshold and mare < 10 * threshold, {"mere": mere, "mare": mare}


def mix_tolerance(reference, candidate, tolerance=2.0**-13, cap_floor=0.01):
    error, size, clashes = _finite_errors(reference, candidate)
    binade = np.ldexp(0.5, np.frexp(np.maximum(size, np.finfo(candidate.dtype).tiny))[1])
    over_cap = error > np.maximum(cap_floor, 32 * np.finfo(candidate.dtype).eps * binade)
    matched = 1 - (((error > tolerance + tolerance * size) | over_cap).sum() + clashes) / reference.size
    return not clashes and matched >= 0.99 and not over_cap.any(), {"matched_ratio": matched}


def cross_check(reference, candidate, third, small=2.0**-14, small_atol=2.0**-30):
    """For finite values, at level L1."""
    r = reference.astype(np.float64)
    large, sides = np.abs(r) >= small, []
    for side in (candidate, third):
        error = np.abs(side.astype(np.float64) - r)
        relative = error[large] / (np.abs(r[large]) + 1e-7)
        figures = np.array([relative.max(), relative.mean(), np.sqrt(np.mean(error[large] ** 2))])
        sides.append((figures, (error[~large] > small_atol).sum(), error[~large].max(initial=0)))
    (own, own_count, own_worst), (trusted, trusted_count, trusted_worst) = sides
    ratios = np.where((own == 0) & (trusted == 0), 1, own / np.maximum(trusted, small))
    small_ok = own_count <= 2 * max(trusted_count, 1) and own_worst <= 5 * max(small, trusted_worst)
    metrics = dict(zip(("mare_ratio", "mere_ratio", "rmse_ratio"), ratios, strict=True))
    return small_ok and (ratios <= (5, 1.5, 1.5)).all(), metrics | {"small_err_cnt_target": own_count}


def torch_assert_close(reference, candidate, rtol=1.3e-6, atol=1e-5, equal_nan=False):
    r, c = reference.astype(np.float64), candidate.astype(np.float64)
    bad = (~np.isclose(c, r, rtol, atol, equal_nan)).sum()
    return not bad, {"mismatch_count": bad}


def numpy_allclose(reference, candidate, rtol=1e-7, atol=0.0):
    return torch_assert_close(reference, candidate, rtol, atol, equal_nan=True)


def accordo(reference, candidate, rtol=1e-5, atol=1e-8):
    error, _, _ = _finite_errors(reference, candidate)
    metrics = {"max_difference": error.max(initial=0), "mean_difference": error.mean() if error.size else 0}
    return torch_assert_close(reference, candidate, rtol, atol)[0], metrics


def numpy_max_ulp(reference, candidate, maxulp=1):
    """For float16 and float32."""
    _, _, finite, clash = _pairs(reference, candidate)
    keys = []
    for side in (reference[finite], candidate[finite]):
        magnitude = np.abs(side).view(f"i{side.itemsize}").astype(np.int64)
        keys.append(np.where(np.signbit(side), -magnitude, magnitude))
    steps = np.abs(keys[0] - keys[1]).max(initial=0)
    return not clash.any() and steps <= maxulp, {"max_ulp": steps}


def polygraphy_simple(reference, candidate, rtol=1e-5, atol=1e-5):
    r, c, finite, _ = _pairs(reference, candidate)
    if not finite.all():
        return False, {}
    error = np.abs(c - r)
    relative = error / np.where(r == 0, 2.0**-52, np.abs(r))
    return ((error <= atol) | (relative <= rtol)).all(), {
        "max_absdiff": error.max(),
        "max_reldiff": relative.max(),
    }
