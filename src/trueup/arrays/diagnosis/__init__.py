"""What kind of bug a failure looks like. It works on samples, and speaks only when the evidence is strong."""

import numpy as np

from trueup.arrays.diagnosis import accuracy, movement, picture, place, values
from trueup.arrays.diagnosis.evidence import gather
from trueup.arrays.records import Diagnosis
from trueup.arrays.standards.base import Sides, Verdict

# These pick their victims by value, so errors lie wherever such values do.
_EXPLAIN_PLACE = ("saturated", "rounded", "growing", "flushed")


def diagnose(sides: Sides, verdict: Verdict) -> tuple[tuple[Diagnosis, ...], tuple[str, ...]]:
    """The findings, and the rows of a small map of the errors."""
    with np.errstate(all="ignore"):
        if verdict.reason == "shape_mismatch":
            found = movement.other_shape(sides.reference, sides.candidate)
            return (found,) if found else (), ()
        if verdict.sweep is None:
            return (), ()
        evidence = gather(sides, verdict)
        what = values.lost(evidence) or movement.moved(evidence) or values.changed(evidence)
        what = what or accuracy.growing(evidence)
        where = [] if what and what.kind in _EXPLAIN_PLACE else place.locate(evidence)
        findings = (*where, what, accuracy.less_accurate(evidence, sides, verdict))
        return tuple(found for found in findings if found), picture.draw(evidence)
