"""The global random generators, which kernels and their weights draw from."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


def seed_globals(seed: int, *more: int) -> None:
    mixed = int(np.random.SeedSequence([seed, *more]).generate_state(1)[0])
    random.seed(mixed)
    np.random.seed(mixed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(mixed)


@contextmanager
def preserved() -> Iterator[None]:
    """Leave the caller's generators as they were."""
    torch = sys.modules.get("torch")
    states = random.getstate(), np.random.get_state(), torch.get_rng_state() if torch else None
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        if torch:
            torch.set_rng_state(states[2])
