"""The options of a run. They are also the `[run]` section of the settings."""

import math
from collections.abc import Iterable
from numbers import Integral, Real

from msgspec import Struct

from trueup.errors import InputError, unknown
from trueup.timing.outcome import DEFAULT_MARGIN, Outcome

_NO_OUTCOME = ("none", "never", Outcome.FAILED)  # a wrong or broken candidate fails in any case


class RunOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    timeout: float = 300.0
    budget: float = 10.0
    margin: float = DEFAULT_MARGIN
    seed: int = 0
    draws: int = 3
    precise: bool = True
    timing: bool = True
    fail_on: str | tuple[str, ...] = (Outcome.REGRESSED,)

    def __post_init__(self) -> None:
        for name in ("timeout", "budget"):
            if not (isinstance(value := getattr(self, name), Real) and 0 < float(value) < math.inf):
                raise InputError(f"{name} must be a number of seconds above 0, not {value!r}")
        if not (isinstance(self.margin, Real) and 0 < self.margin < 1):
            raise InputError(f"margin must be above 0 and below 1, such as 0.02 for 2%, not {self.margin!r}")
        for name, least in (("seed", 0), ("draws", 1)):
            if not (isinstance(value := getattr(self, name), Integral) and least <= int(value) < 2**63):
                raise InputError(f"{name} must be a whole number from {least} up, not {value!r}")
        _outcomes(self.fail_on)

    @property
    def must_settle(self) -> bool:
        return Outcome.INCONCLUSIVE in self.failing_outcomes

    @property
    def failing_outcomes(self) -> tuple[Outcome, ...]:
        return _outcomes(self.fail_on)


def _outcomes(names: str | Iterable[str]) -> tuple[Outcome, ...]:
    words = (names if isinstance(names, str) else ",".join(names)).replace(",", " ").lower().split()
    for word in words:
        if word not in (*Outcome, *_NO_OUTCOME):
            raise unknown("outcome", word, ("regressed", "inconclusive", "same", "improved", "none"))
    return tuple(dict.fromkeys(Outcome(word) for word in words if word not in _NO_OUTCOME))
