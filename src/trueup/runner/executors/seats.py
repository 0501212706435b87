"""How lanes share a machine: each device has cores of its own, and lanes on one device take turns to time."""

import fcntl
import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple


class Seat(NamedTuple):
    cores: tuple[int, ...]  # empty for no limit
    turns: str  # lanes of one machine with the same name here take turns


def own_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def seats(devices: Sequence[str], cores: Iterable[int]) -> dict[str, Seat]:
    """Every device gets as many cores as the next, and both threads of a core go to the same one."""
    groups = _physical(cores)
    each = len(groups) // len(devices)
    if len(devices) == 1 or not each:
        return dict.fromkeys(devices, Seat((), "all"))
    return {
        device: Seat(tuple(core for group in groups[at * each :][:each] for core in group), device)
        for at, device in enumerate(devices)
    }


def _physical(cores: Iterable[int]) -> list[list[int]]:
    groups: dict[str, list[int]] = {}
    for core in sorted(cores):
        siblings = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")
        groups.setdefault(siblings.read_text() if siblings.exists() else str(core), []).append(core)
    return list(groups.values())


class Turns:
    """Many lanes may check at once, or one may time. The locks go with their process, however it dies."""

    def __init__(self, name: str) -> None:
        stem = os.path.join(
            tempfile.gettempdir(), f"trueup-{os.getuid()}-{re.sub(r'[^A-Za-z0-9]', '-', name)}"
        )
        flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
        self._queue, self._turn = (os.open(f"{stem}.{part}", flags, 0o600) for part in ("queue", "turn"))

    def take(self, *, alone: bool) -> None:
        self.leave()
        fcntl.flock(self._queue, fcntl.LOCK_EX)  # or a stream of checks would keep a timing waiting
        fcntl.flock(self._turn, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        fcntl.flock(self._queue, fcntl.LOCK_UN)

    def leave(self) -> None:
        fcntl.flock(self._turn, fcntl.LOCK_UN)
