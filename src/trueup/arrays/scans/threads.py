"""A pool of plain threads for kernels that release the GIL. Numba's own pool clashes with fork and torch."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

from trueup.environment import usable_cores
from trueup.errors import InputError

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_MOST_THREADS = 16  # memory is saturated before this, and each thread holds a few MB of scratch
_sharing = threading.local()


def _thread_count() -> int:
    stated = os.environ.get("TRUEUP_THREADS")
    if stated and not (stated.isdecimal() and int(stated)):
        raise InputError(f"TRUEUP_THREADS must be a positive whole number, not {stated!r}")
    return int(stated) if stated else min(usable_cores(), _MOST_THREADS)


def free_threads() -> int:
    """How many threads `share_out` would use here. Nested calls stay on their own."""
    return 1 if getattr(_sharing, "active", False) else _thread_count()


def share_out(work: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    """`work` on every item, on all cores, with the answers in order."""
    if len(items) < 2 or (threads := free_threads()) < 2:
        return [work(item) for item in items]
    answers: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))

    def drain() -> None:
        _sharing.active = True
        try:
            for position in waiting:
                answers[position] = work(items[position])
        finally:
            _sharing.active = False
            for _ in waiting:  # after an error, leave nothing for the other threads
                pass

    helpers = [_pool(threads - 1).submit(drain) for _ in range(min(threads, len(items)) - 1)]
    try:
        drain()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return answers


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="trueup")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
