"""The verdict on one pair of arrays: structure first, then values, then the worst elements and a diagnosis."""

import math
from typing import Any

import numpy as np
from msgspec import structs

from trueup.arrays.array import zeros_like
from trueup.arrays.diagnosis import diagnose
from trueup.arrays.records import Element, Output
from trueup.arrays.scans.elementwise import LEAST_LIMIT
from trueup.arrays.scans.measures import NO_LIMIT
from trueup.arrays.scans.strips import WORST_FINITE
from trueup.arrays.standards.base import Sides, Standard, Verdict, dtype_mismatch

_ZEROS_SAMPLE = 2**14


def judge_output(name: str, sides: Sides, standard: Standard, same_dtype: bool, worst: int) -> Output:
    reference, candidate = sides.reference, sides.candidate
    method = standard.for_dtype(candidate.dtype)
    verdict = _objection(sides, method, same_dtype)
    if verdict is None:
        verdict = method.judge(sides) if candidate.size else Verdict(notes=("both arrays are empty",))
    if method is not standard:
        verdict.metrics["method"] = method.name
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
        reference, third = (side and side.sample(positions) for side in (sides.reference, sides.third))
        tried = method.judge(Sides(reference, zeros.candidate.sample(positions), third=third))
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
    shape, judged = sides.candidate.shape, verdict.judged or sides
    parts = judged.candidate.size // sides.candidate.size
    basis = verdict.basis or judged.reference
    return tuple(
        _element(
            _index(position // parts, shape), basis.item(position), judged.candidate.item(position), score
        )
        for score, position in ranked
    )


def _index(position: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    index = []
    for length in reversed(shape):
        position, at = divmod(position, length)
        index.append(at)
    return tuple(reversed(index))


def _element(index: tuple[int, ...], reference: Any, candidate: Any, score: float) -> Element:
    difference = candidate - reference
    error = math.hypot(difference.real, difference.imag)
    signed, size = (
        error if isinstance(difference, complex) else difference,
        math.hypot(reference.real, reference.imag),
    )
    relative = signed / size if size else math.copysign(math.inf, signed) if error else 0.0
    return Element(index, reference, candidate, relative, _allowed(error, score))


def _allowed(error: float, score: float) -> float | None:
    limit = error / score
    if score == math.inf or math.isclose(limit, NO_LIMIT, rel_tol=1e-6):
        return None
    return 0.0 if score >= WORST_FINITE or math.isclose(limit, LEAST_LIMIT, rel_tol=1e-6) else limit
