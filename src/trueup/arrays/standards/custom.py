"""Users' own standards: plain functions of two NumPy arrays."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from trueup.arrays.standards.base import Sides, Standard, Verdict
from trueup.errors import InputError

Check = Callable[..., Any]


class Custom(Standard, frozen=True):
    """`check(reference, candidate, **options)` returns whether it passed, or that and a dict of metrics."""

    name: str  # type: ignore[misc]
    check: Check
    options: Mapping[str, Any] = {}

    def judge(self, sides: Sides) -> Verdict:
        reference, candidate = (np.asarray(side).view() for side in (sides.reference, sides.candidate))
        reference.flags.writeable = candidate.flags.writeable = False
        answer = self.check(reference, candidate, **self.options)
        passed, metrics = answer if isinstance(answer, tuple) and len(answer) == 2 else (answer, {})
        if np.ndim(passed) == 0 and hasattr(passed, "item"):
            passed = passed.item()
        if not isinstance(passed, bool) or not isinstance(metrics, Mapping):
            raise InputError(
                f"the standard {self.name} must return a bool or (bool, metrics), not {type(answer).__name__}"
            )
        return Verdict(
            reason=None if passed else "check_failed",
            message="" if passed else f"{self.name} rejected it",
            metrics={str(key): np.asarray(value).tolist() for key, value in metrics.items()},
            zeros_pass=False,  # a user's function is called only on the user's arrays
        )
