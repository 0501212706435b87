"""The verdict on one pair of arrays: structure, then values, then the worst elements and a diagnosis."""

import math
from typing import Any

import numpy as np
from msgspec import structs

from trueup.arrays.array import zeros_like
from trueup.arrays.choice import Choice
from trueup.arrays.diagnosis import diagnose
from trueup.arrays.records import Element, Output
from trueup.arrays.scans.elementwise import LEAST_LIMIT
from trueup.arrays.scans.measures import NO_LIMIT
from trueup.arrays.scans.strips import WORST_FINITE
from trueup.arrays.standards.base import Sides, Standard, Verdict, dtype_mismatch

_ZEROS_SAMPLE = 2**14


def judge_output(name: str, sides: Sides, choice: Choice, same_dtype: bool, worst: int) -> Output:
    candidate = sides.candidate
    method = choice.for_output(name, candidate.dtype).for_dtype(candidate.dtype)
    verdict = _objection(sides, method, same_dtype)
    if verdict is None:
        verdict = method.judge(sides) if candidate.size else Verdict(notes=("both arrays are empty",))
    if not verdict.reason and verdict.sweep and _zeros_would_pass(verdict, sides, method):
        verdict.notes += (f"all zeros would also have passed under {method.name}",)
    output = Output(
        name=name,
        standard=method.name,
        reason=verdict.reason,
        message=verdict.message,
        dtype=candidate.dtype.name,
        shape=candidate.shape,
        allowed=verdict.allowed,
        margin=verdict.margin,
        metrics=verdict.metrics,
        worst=_worst(verdict, sides, worst),
        hint=verdict.hint,
        notes=verdict.notes,
    )
    if verdict.reason and not output.undecided:
        findings, error_map = diagnose(sides, verdict)
        output = structs.replace(output, diagnosis=findings, error_map=error_map)
    return output


def _objection(sides: Sides, method: Standard, same_dtype: bool) -> Verdict | None:
    reference, candidate = sides.reference, sides.candidate
    if reference.shape != candidate.shape:
        message = f"shape is {list(candidate.shape)}, the reference's is {list(reference.shape)}"
        for raw, other in ((candidate, reference), (reference, candidate)):
            if raw.shapeless:
                message = (
                    f"{raw.shapeless} holds {raw.size:,} {raw.dtype} values, the other side "
                    f"{other.size:,}; check --dtype, and that neither file is truncated"
                )
                break
        return Verdict(reason="shape_mismatch", message=message)
    if same_dtype and reference.dtype is not candidate.dtype:
        return dtype_mismatch(reference.dtype, candidate.dtype)
    return method.objection(reference.dtype, candidate.dtype, sides.third)


def _zeros_would_pass(verdict: Verdict, sides: Sides, method: Standard) -> bool:
    if verdict.zeros_pass is not None:
        return verdict.zeros_pass
    assert verdict.sweep is not None
    if not verdict.sweep.totals.largest_reference or sides.candidate.dtype.name == "float8_e8m0":
        return False
    zeros = structs.replace(sides, candidate=zeros_like(sides.candidate))
    if sides.candidate.size > 4 * _ZEROS_SAMPLE:  # a sample usually shows that zeros are far from passing
        positions = np.arange(_ZEROS_SAMPLE) * (sides.candidate.size // _ZEROS_SAMPLE - 1 | 1)
        third = sides.third and sides.third.sample(positions)
        tried = method.judge(
            Sides(sides.reference.sample(positions), zeros.candidate.sample(positions), third=third)
        )
        if tried.reason and (tried.margin is None or tried.margin > 1.5):
            return False
    return not method.judge(zeros).reason


def _worst(verdict: Verdict, sides: Sides, most: int) -> tuple[Element, ...]:
    """The bad elements. With none, the nearest to their limit: one for a pass, more for a failure."""
    found = verdict.sweep
    if not (found and found.peak and most):
        return ()
    if found.peak > 1:
        ranked = found.worst(min(most, found.totals.bad), above=1.0)
    else:
        ranked = found.worst(most if verdict.reason else 1)
    judged = verdict.judged or sides
    basis, parts = verdict.basis or judged.reference, judged.candidate.size // sides.candidate.size
    elements = []
    for score, position in ranked:
        index = _index(position // parts, sides.candidate.shape)
        elements.append(_element(index, basis.item(position), judged.candidate.item(position), score))
    return tuple(elements)


def _index(position: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    index: tuple[int, ...] = ()
    for length in shape[::-1]:
        index, position = (position % length, *index), position // length
    return index


def _element(index: tuple[int, ...], reference: Any, candidate: Any, score: float) -> Element:
    signed, size = candidate - reference, reference
    if type(signed) is complex:  # `abs` raises where the modulus overflows
        signed, size = math.hypot(signed.real, signed.imag), math.hypot(size.real, size.imag)
    relative = signed / abs(size) if size else signed and signed * math.inf
    limit = abs(signed) / score
    if score == math.inf or 0.999 < limit / NO_LIMIT < 1.001:
        return Element(index, reference, candidate, relative, None)
    exact = score >= WORST_FINITE or 0.999 < limit / LEAST_LIMIT < 1.001
    return Element(index, reference, candidate, relative, 0.0 if exact else limit)
