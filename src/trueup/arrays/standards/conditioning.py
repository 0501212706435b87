"""Whether a failure only shows that the task is ill-conditioned.

The nudged runs show how far each element moves when the inputs move by 2**-16. If the task amplifies that
far more than a well-conditioned one would, and taking each element's own movement off its error leaves a
pass, then rounding alone could have caused the failure.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trueup.arrays.array import DerivedArray
from trueup.arrays.dtypes import DTYPES, DType
from trueup.arrays.records import ILL_CONDITIONED, NUDGE
from trueup.arrays.standards.base import CLASH, Sides, Verdict
from trueup.arrays.standards.profile import Profile, profile

_ILL = 3.0  # RMS movement in units; a well-conditioned task moves by about 1
_ILL_SOMEWHERE = 24.0
_MOST_MOVEMENTS = 3.0
_SPREAD = 10.0  # an element may use this many times the share of its movement that a typical one does
_ALL_NOISE = 8.0
_NOISIER = 8.0
_FEW = 8  # with fewer elements, the reference's noise may be small by luck
_SAMPLE = 4096


def reconsider(verdict: Verdict, sides: Sides, judge: Callable[[Sides], Verdict]) -> None:
    precise, candidate = sides.precise, sides.candidate
    if precise is None or verdict.reason in (CLASH, ILL_CONDITIONED):
        return
    single = DTYPES["float32"]
    moved = [profile(precise, nudged, single, NUDGE, _ILL_SOMEWHERE).figures for nudged in sides.nudged]
    amplification = max(figures.rms for figures in moved)
    if amplification < _ILL and max(figures.worst for figures in moved) < _ILL_SOMEWHERE:
        return
    sources = (verdict.basis or sides.reference, candidate, precise, *sides.nudged)
    positions = np.arange(_SAMPLE) * candidate.size // _SAMPLE
    error, movement = _error_and_movement(*(source.take(positions) for source in sources))
    usable = np.isfinite(error) & (movement > 0) & (error != 0)
    typical = float(np.median(np.abs(error[usable]) / movement[usable])) if usable.any() else 0.0
    share = min(_MOST_MOVEMENTS, _SPREAD * typical * usable.mean())

    def excused(basis: NDArray[Any], values: NDArray[Any], *runs: NDArray[Any]) -> NDArray[Any]:
        error, movement = _error_and_movement(basis, values, *runs)
        # Two runs can leave an element still by chance, so it is credited with its row's usual movement.
        movement = np.maximum(movement, np.median(movement, axis=-1, keepdims=True))
        relief = np.minimum(1, share * movement / np.abs(error))
        return np.where(relief > 0, values - relief * error, values)

    if not judge(
        Sides(sides.reference, DerivedArray(excused, candidate.dtype.widest, *sources), precise)
    ).reason:
        verdict.reason = ILL_CONDITIONED
        verdict.message = (
            f"the task is ill-conditioned: moving its inputs by {NUDGE:.1g} moves the outputs as far as "
            f"the candidate is off ({verdict.message})"
        )


def reconsider_noise(verdict: Verdict, sides: Sides, own: Profile, dtype: DType, unit: float) -> None:
    """Where the exact answer is about zero the reference is all noise, and so may a candidate be."""
    if verdict.reason in (None, CLASH) or not (sides.nudged and sides.precise):
        return
    size = sides.candidate.size
    positions = np.arange(min(size, _SAMPLE)) * size // min(size, _SAMPLE)
    arrays = (sides.precise, sides.reference, sides.candidate)
    exact, reference, candidate = (np.abs(side.take(positions)).mean(dtype=np.float64) for side in arrays)
    if not min(reference, candidate) > _ALL_NOISE * exact:  # zeros, or the precise run's answer, are no noise
        return
    noise = own.sweep.totals.largest_difference
    error = profile(sides.precise, sides.candidate, dtype, unit, math.inf).sweep.totals.largest_difference
    if error <= (_NOISIER if size > _FEW else _NOISIER * _FEW / size) * noise:
        verdict.reason = ILL_CONDITIONED
        verdict.message = (
            "the task is ill-conditioned: its exact answer is far below the reference's own rounding"
        )


def _error_and_movement(
    basis: NDArray[Any], candidate: NDArray[Any], precise: NDArray[Any], *nudged: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    with np.errstate(all="ignore"):
        movement = np.max([np.abs(run - precise) for run in nudged], axis=0)
        return candidate.astype(precise.dtype) - basis, np.where(np.isfinite(movement), movement, 0)
