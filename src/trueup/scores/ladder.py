"""The tolerance ladder. An element passes if |candidate - reference| <= atol + rtol * |reference|."""

from collections.abc import Iterable
from numbers import Integral
from typing import NamedTuple

from trueup.errors import InputError

LEVELS = range(-10, 6)
NOMINAL = -5  # where verdicts are taken; from t = 0 the check is nearly empty

# Powers of ten per level, for atol and for rtol. Every other dtype must be equal.
SLOPES = {"float16": (1, 0.6), "bfloat16": (1, 0.3592), "float32": (1, 1.1772), "float64": (1.4, 1.4)}

Rungs = int  # a set of levels; the lowest bit is the strictest level
EVERY_RUNG: Rungs = (1 << len(LEVELS)) - 1


class Tolerance(NamedTuple):
    atol: float
    rtol: float


def tolerance(dtype: str, t: int) -> Tolerance:
    """The limits at level t for a reference of this dtype, rounded to the three digits that logs print."""
    check_level(t)
    if dtype not in SLOPES:
        return Tolerance(0.0, 0.0)
    return Tolerance(*(float(f"{10.0 ** (slope * t):.2E}") for slope in SLOPES[dtype]))


def check_level(t: object) -> None:
    if not isinstance(t, Integral) or t not in LEVELS:
        raise InputError(f"t must be a whole number from {LEVELS[0]} to {LEVELS[-1]}, not {t!r}")


def rung(t: int) -> Rungs:
    return 1 << (t - LEVELS.start)


def rungs(levels: Iterable[int]) -> Rungs:
    return sum(map(rung, set(levels)))


def strictest(passed: Rungs) -> int | None:
    return LEVELS[(passed & -passed).bit_length() - 1] if passed else None
