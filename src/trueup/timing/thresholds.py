"""The smallest change that matters, by name pattern, as a share of the base or in the metric's unit."""

import re
from collections.abc import Sequence

from msgspec import Struct

from trueup.errors import InputError
from trueup.timing.measurement import Measurement
from trueup.timing.units import factor

_AMOUNT = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(\D.*?)?\s*")


class Amount(Struct, frozen=True):
    value: float
    unit: str = "%"

    def __str__(self) -> str:
        return f"{self.value:g}%" if self.unit == "%" else f"{self.value:g} {self.unit}"

    def fits(self, unit: str) -> bool:
        return self.unit == "%" or factor(self.unit, unit) is not None

    def allowed(self, base: float, unit: str) -> float:
        """The largest difference from `base` that does not matter, in `unit`."""
        return self.value * (abs(base) / 100 if self.unit == "%" else factor(self.unit, unit) or 0.0)


def amount(text: str | float) -> Amount:
    """`5%` or `1 ms`. A bare number is a fraction, and one that looks like a percentage is refused."""
    found = _AMOUNT.fullmatch(str(text))
    if not found or (not found[2] and float(found[1]) >= 1):
        raise InputError(f"{text!r} is not a margin; write a percentage such as 5%, or an amount such as 1ms")
    return Amount(float(found[1]), found[2]) if found[2] else Amount(float(found[1]) * 100)


class Threshold(Struct, frozen=True, forbid_unknown_fields=True):
    pattern: str  # a regular expression, matched at the start of the name
    margin: str | float
    metric: str | None = None


def assign(
    thresholds: Sequence[Threshold], measurements: Sequence[Measurement]
) -> tuple[list[Amount | None], list[Threshold]]:
    """The margin of the first threshold that fits each measurement, and the thresholds that match nothing."""
    margins: list[Amount | None] = [None] * len(measurements)
    idle = []
    for threshold in thresholds:
        margin, matches = amount(threshold.margin), compiled(threshold.pattern).match
        named = [
            position
            for position, each in enumerate(measurements)
            if threshold.metric in (None, each.metric.name) and (matches(each.name) or matches(each.series))
        ]
        fitting = [position for position in named if margin.fits(measurements[position].metric.unit)]
        if named and not fitting:
            first = measurements[named[0]]
            raise InputError(
                f"a margin of {margin} cannot apply to {first.name}, which is in {first.metric.unit!r}"
            )
        if not named:
            idle.append(threshold)
        for position in fitting:
            margins[position] = margins[position] or margin
    return margins, idle


def compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise InputError(f"{pattern!r} is not a regular expression: {error}") from None
