"""What became of the values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trueup.arrays.diagnosis.evidence import Evidence, Values, distinct
from trueup.arrays.dtypes import DTYPES
from trueup.arrays.records import Diagnosis

_NEARLY_ALL = 0.95
_FEWEST = 4
_FIT = 0.35  # of an element's error that a factor or an offset may leave unexplained

# Fewest fraction bits first, since such values fit the finer grids too.
_NARROWER = ("float8_e5m2", "float8_e4m3fn", "bfloat16", "float16", "tf32", "float32")


def lost(evidence: Evidence) -> Diagnosis | None:
    """The bad values say nothing of the right ones."""
    bad = evidence.bad
    if not len(bad.positions):
        return None
    if np.mean(np.isnan(bad.candidate) & ~np.isnan(bad.reference)) >= 0.5:
        return Diagnosis("nan", "the candidate gives NaN: look for 0/0, inf - inf, or memory never written")
    if np.mean(np.isinf(bad.candidate) & np.isfinite(bad.reference)) >= 0.5:
        return Diagnosis(
            "infinite", "the candidate gives infinity: look for an overflow or a division by zero"
        )
    if saturated := _saturated(bad.finite(), evidence.anywhere.finite()):
        return saturated
    if np.mean(bad.candidate == 0) >= _NEARLY_ALL:
        return _flushed(evidence) or Diagnosis(
            "zero", "the wrong values are zero: they were probably never written"
        )
    filler = bad.candidate[len(bad.candidate) // 2]
    if len(distinct(bad.reference)) >= _FEWEST and np.mean(bad.candidate == filler) >= _NEARLY_ALL:
        return Diagnosis(
            "unwritten", f"the wrong values are all {filler:.6g}: they were probably left unwritten"
        )
    return None


def changed(evidence: Evidence) -> Diagnosis | None:
    """The bad values are a simple function of the right ones."""
    bad = evidence.bad.finite()
    if len(bad.positions) < 2:
        return None
    if np.mean(np.abs(bad.candidate + bad.reference) <= 0.02 * np.abs(bad.error)) >= 0.9:
        return Diagnosis("sign_flipped", "the values have the right size, but their sign is flipped")
    if (
        np.iscomplexobj(bad.reference)
        and np.mean(np.abs(bad.candidate.conj() - bad.reference) <= 0.02 * np.abs(bad.error)) >= 0.9
    ):
        return Diagnosis(
            "sign_flipped", "the sign of the imaginary part is flipped: a conjugate is missing or extra"
        )
    return _rounded(evidence) or _scaled_or_offset(bad)


def _saturated(bad: Values, anywhere: Values) -> Diagnosis | None:
    if np.iscomplexobj(bad.error) or len(distinct(bad.reference)) < _FEWEST:
        return None
    above, below = bad.candidate[bad.error < 0], bad.candidate[bad.error > 0]
    if any(len(side) and side.min() != side.max() for side in (above, below)):
        return None
    high, low = above[0] if len(above) else np.inf, below[0] if len(below) else -np.inf
    inside = (anywhere.reference > low) & (anywhere.reference < high)
    if inside.mean() < 0.05 or ((anywhere.candidate > high) | (anywhere.candidate < low)).any():
        return None
    bounds = " and ".join(f"{bound:.6g}" for bound in (low, high) if np.isfinite(bound))
    return Diagnosis("saturated", f"the values are saturated: clamped at {bounds}")


def _flushed(evidence: Evidence) -> Diagnosis | None:
    kept = np.abs(evidence.anywhere.reference[evidence.anywhere.candidate != 0])
    largest = np.abs(evidence.bad.reference).max()
    if len(evidence.bad.positions) >= 16 and len(kept) >= 16 and largest <= kept.min():
        return Diagnosis(
            "flushed", f"values of size {largest:.3g} and below became zero: look for an underflow"
        )
    return None


def _rounded(evidence: Evidence) -> Diagnosis | None:
    own, sample = evidence.candidate.dtype.component, evidence.anywhere.finite()
    if evidence.bad_count and not _fits_any(evidence.bad.finite(), own):
        return None
    name = _fits_any(sample, own)
    return Diagnosis("rounded", f"the values were rounded through {name} on the way") if name else None


def _fits_any(sample: Values, own: Any) -> str | None:
    """The coarsest narrower format that holds every candidate value, each near its reference."""
    reference, candidate = sample.reference.real, sample.candidate.real
    if own.is_whole or len(candidate) < 8:
        return None
    for name in _NARROWER:
        grid = DTYPES["float16" if name == "tf32" else name]
        if grid.fraction_bits >= own.fraction_bits or not _on_grid(candidate[:8], name).all():
            continue
        step = grid.eps * np.maximum(np.abs(reference), grid.smallest_normal)
        near = np.abs(candidate - reference) <= 2 * step + grid.eps * np.median(np.abs(reference))
        if (
            _on_grid(candidate, name).all()
            and near.mean() >= _NEARLY_ALL
            and (~_on_grid(reference, name)).sum() >= 8
        ):
            return name
    return None


def _on_grid(values: NDArray[Any], name: str) -> NDArray[np.bool_]:
    if name == "tf32":
        return np.asarray(np.frexp(values)[0] * 2**11 % 1 == 0)
    return np.asarray(DTYPES[name].rounded(values) == values)


def _scaled_or_offset(bad: Values) -> Diagnosis | None:
    if len(bad.positions) < _FEWEST:
        return None
    factor = _middle((bad.candidate / bad.reference)[bad.reference != 0])
    offset = _middle(bad.error)
    size = np.abs(bad.error)
    by_factor = np.abs(bad.candidate - factor * bad.reference) / np.minimum(size, 3 * np.abs(bad.candidate))
    by_offset = np.abs(bad.error - offset) / size
    left_by_factor, left_by_offset = (np.sort(left)[int(0.9 * len(left))] for left in (by_factor, by_offset))
    if left_by_factor < _FIT and left_by_factor < left_by_offset / 1.5:
        digits = 3 + max(1, -int(np.log10(abs(factor - 1))))  # enough to show a factor near 1
        return Diagnosis("scaled", f"the values are scaled by a constant, {factor:.{digits}g}")
    if left_by_offset < _FIT and left_by_offset < left_by_factor / 1.5:
        return Diagnosis("offset", f"the values are offset by a constant, {offset:+.4g}")
    return None


def _middle(values: NDArray[Any]) -> Any:
    return np.sort(values)[len(values) // 2] if len(values) else np.nan
