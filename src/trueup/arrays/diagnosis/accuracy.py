"""How accuracy varies: along an axis, and between the sides."""

import numpy as np

from trueup.arrays.diagnosis.evidence import Evidence, wide
from trueup.arrays.records import Diagnosis
from trueup.arrays.standards.base import Sides, Verdict

_PARTS = 4
_GROWTH = 2.0  # a random walk's error grows 2.6 times from the first quarter to the last
_FEWEST = 64
_CLEARLY = 2.0


def growing(evidence: Evidence) -> Diagnosis | None:
    sample = evidence.anywhere.finite()
    if len(sample.positions) < _FEWEST:
        return None
    size = np.abs(sample.error)
    for axis, index in enumerate(np.unravel_index(sample.positions, evidence.shape)):
        part = index * _PARTS // evidence.shape[axis]
        counts = np.bincount(part, minlength=_PARTS)
        if evidence.shape[axis] < 2 * _PARTS or not counts.all():
            continue
        typical = (np.bincount(part, np.sqrt(size)) / counts) ** 2
        steady = (typical[1:] > 1.05 * typical[:-1]).all() and np.mean(size[part == 1] > 0) > 0.3
        # A sudden step is a wrong region, not a drift.
        gradual = np.sort(typical[1:] / typical[:-1])[-2] > 1.25
        if steady and gradual and typical[-1] > _GROWTH * typical[0]:
            return Diagnosis(
                "growing", f"the error grows along axis {axis}: look at an accumulator or a recurrence"
            )
    return None


def less_accurate(evidence: Evidence, sides: Sides, verdict: Verdict) -> Diagnosis | None:
    if sides.precise is None or verdict.precise_discarded or not len(positions := evidence.bad.positions):
        return None
    truth = wide(sides.precise, positions)
    errors = np.abs([wide(side, positions) - truth for side in (sides.reference, sides.candidate)])
    errors = errors[:, np.isfinite(errors).all(axis=0)]
    reference, candidate = errors.sum(axis=1) / max(errors.shape[1], 1)
    figures = (
        f"off by {max(candidate, reference):.2g} where the other is off by {min(candidate, reference):.2g}"
    )
    if candidate > _CLEARLY * reference:
        return Diagnosis("candidate_less_accurate", f"the candidate is the less accurate side: {figures}")
    if reference > _CLEARLY * candidate:
        return Diagnosis("reference_less_accurate", f"the reference is the less accurate side: {figures}")
    return None
