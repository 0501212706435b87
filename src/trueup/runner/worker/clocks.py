"""The one place that knows how time is read and how a device is waited for."""

import sys
from collections.abc import Callable, Sequence
from time import perf_counter  # bound now, so that a kernel that patches `time` changes nothing
from typing import Any, Protocol

from trueup.runner.worker.arguments import Arguments


class Clock(Protocol):
    def time(self, function: Callable[..., Any], calls: Sequence[Arguments]) -> float:
        """The seconds from the start of the first call until the last one's work is done."""


class HostClock:
    def time(self, function: Callable[..., Any], calls: Sequence[Arguments]) -> float:
        start = perf_counter()
        for positional, keywords in calls:
            function(*positional, **keywords)
        return perf_counter() - start


class WaitingClock:
    """For libraries that return before their work is done."""

    def __init__(self, wait: Callable[[Any], object]) -> None:
        self._wait = wait

    def time(self, function: Callable[..., Any], calls: Sequence[Arguments]) -> float:
        self._wait(calls)
        start = perf_counter()
        self._wait([function(*positional, **keywords) for positional, keywords in calls])
        return perf_counter() - start


def clock_in_use() -> Clock:
    """The clock for the devices that this process has started so far."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        return WaitingClock(lambda _: torch.cuda.synchronize())
    if jax := sys.modules.get("jax"):
        return WaitingClock(jax.block_until_ready)
    return HostClock()
