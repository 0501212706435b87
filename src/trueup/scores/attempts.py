"""pass@k: the chance that at least one of k tries at a problem is right."""

from collections.abc import Sequence
from math import comb

import numpy as np

from trueup.scores.curves import Floats

_USUAL_K = (1, 2, 3, 5, 10, 20, 25, 50, 100)


def pass_at_k(attempts: Sequence[tuple[int, int]], wanted: Sequence[int]) -> dict[int, Floats]:
    """For each k, the chance on each problem that was tried k times or more."""
    distinct = set(attempts)
    most = max(tried for tried, _ in distinct)
    chances = {}
    for k in sorted(k for k in set(wanted or (*_USUAL_K, most)) if k <= most):
        known = {(tried, right): _chance(tried, right, k) for tried, right in distinct if tried >= k}
        chances[k] = np.array([known[attempt] for attempt in attempts if attempt in known])
    return chances


def _chance(tried: int, right: int, k: int) -> float:
    return 1 - comb(tried - right, k) / comb(tried, k)
