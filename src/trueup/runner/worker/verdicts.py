"""What a case's own `check` may return."""

from collections.abc import Callable
from typing import Any

import numpy as np

from trueup.errors import InputError
from trueup.result import Result


def objection(check: Callable[..., Any], inputs: Any, reference: Any, candidate: Any) -> str | None:
    """Why the check rejects the candidate, or None if it accepts it."""
    try:
        verdict = check(inputs, reference, candidate)
    except AssertionError as error:
        return f"check() failed: {str(error).strip() or 'an assertion did not hold'}"
    if isinstance(verdict, tuple) and len(verdict) == 2 and isinstance(verdict[1], str):
        return None if _accepts(verdict[0]) else f"check() failed: {verdict[1]}"
    if isinstance(verdict, str):
        return f"check() failed: {verdict}" if verdict else None
    return None if verdict is None or _accepts(verdict) else "check() returned False"


def _accepts(verdict: Any) -> bool:
    if isinstance(verdict, Result):
        return verdict.passed
    flags = np.asarray(verdict.cpu() if hasattr(verdict, "cpu") else verdict)
    if flags.dtype != bool:  # a number could be an error or a score, and 0 or 1 the good end
        raise InputError(f"check() must return True, False, None or a message, not {verdict!r:.60}")
    return bool(flags.all())
