"""What a standard is given, and what it answers."""

import math
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from trueup.arrays.array import Array
from trueup.arrays.dtypes import DType
from trueup.arrays.records import Metrics
from trueup.arrays.scans.sweep import Sweep
from trueup.errors import InputError

Limit = Annotated[float, Meta(ge=0)]  # NaN is refused too
Share = Annotated[float, Meta(ge=0, le=1)]

CLASH = "nan_inf_mismatch"
ALL_ZERO = "the reference is all zero, so this pass proves little"
NO_FINITE_PAIR = "no finite pair was compared, so this pass proves little"


class Sides(Struct, frozen=True):
    """Arrays of one shape, none of them empty."""

    reference: Array
    candidate: Array
    precise: Array | None = None
    third: Array | None = None
    nudged: tuple[Array, ...] = ()


class Verdict(Struct, kw_only=True):
    reason: str | None = None  # a code; None passes
    message: str = ""
    allowed: str = ""
    hint: str = ""
    margin: float | None = None
    metrics: Metrics = {}
    notes: tuple[str, ...] = ()
    sweep: Sweep[Any] | None = None  # where the errors lie
    basis: Array | None = None  # what they were measured against, if not the reference
    precise_discarded: bool = False
    zeros_pass: bool | None = None  # whether all zeros would pass against non-zeros; None has it tried
    judged: Sides | None = None  # the sides that `sweep` indexes, if they were split into components


class Standard(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A named rule for arrays. Its fields are its options."""

    name: ClassVar[str]

    def for_dtype(self, dtype: DType) -> "Standard":
        """The standard that judges a candidate of this type. Raises `InputError` if it cannot."""
        return self

    def objection(self, reference: DType, candidate: DType, third: Array | None) -> Verdict | None:
        """A failure that needs no look at the values."""
        return None

    def judge(self, sides: Sides) -> Verdict:
        raise NotImplementedError

    def unsuited(self, dtype: DType, suits: str) -> InputError:
        return InputError(
            f"the standard {self.name} is for {suits}, not {dtype}; choose another for this output"
        )


def dtype_mismatch(reference: DType, candidate: DType, cure: str = "") -> Verdict:
    return Verdict(
        reason="dtype_mismatch", message=f"dtype is {candidate}, the reference's is {reference}{cure}"
    )


def how_many(count: int, size: int) -> str:
    """The start of a sentence about some of the elements."""
    if size == 1:
        return "the value is"
    share = f" ({100 * count / size:.3g}%)" if 0.001 <= count / size < 1 else ""
    return f"{count:,} of {size:,} elements{share} {'is' if count == 1 else 'are'}"


def clash_message(count: int, size: int) -> str:
    return f"{how_many(count, size)} NaN or infinite on one side only"


def same_values(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray((first == second) | (np.isnan(first) & np.isnan(second)))


def share_of(value: float, limit: float) -> float:
    return value / limit if limit else math.inf if value else 0.0


def stated(value: float | None, default: float) -> float:
    """An explicit 0 is a real setting."""
    return default if value is None else value
