"""A lane: a process that runs jobs one at a time on one device. Also the lanes of this machine."""

import os
import socket
import subprocess
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from trueup.errors import InputError
from trueup.runner.executors import wire
from trueup.runner.executors.jobs import Job, Setup
from trueup.runner.executors.seats import Seat, own_cores, seats
from trueup.runner.layouts.devices import ASSIGNED
from trueup.runner.processes import spawn

VISIBLE = "CUDA_VISIBLE_DEVICES"  # ROCm reads it too
MOST_LANES = 256


class Lane:
    """It starts with its first job, and again after it has died."""

    def __init__(
        self,
        seat: Seat,
        setup: bytes,
        environment: Mapping[str, str],
        root: Path | None = None,
        folder: Path | None = None,
    ) -> None:
        """Shipped files lie under `root`, and so does the working `folder`."""
        self.seat = seat
        self._setup, self._environment = setup, environment
        self._root, self._folder = root, folder
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def call(self, job: bytes) -> bytes | None:
        """The answer, or None if the lane died first."""
        fresh = self._running is None
        self._running = self._running or spawn(f"{__package__}.lane_process", self._environment, self._folder)
        with suppress(EOFError, OSError), Connection(os.dup(self._running[1].fileno())) as connection:
            if fresh:
                connection.send((self.seat, self._root, self._setup))
            connection.send_bytes(job)
            return connection.recv_bytes()
        self.close()
        return None

    def hang_up(self) -> None:
        """From any thread. The lane drops its job and ends its workers."""
        if running := self._running:
            with suppress(OSError):
                running[1].shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        running, self._running = self._running, None
        if running:
            process, end = running
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()
            process.wait()
            end.close()


class LocalLanes:
    """`Places`: `jobs` lanes for each device of this machine."""

    def __init__(self, setup: Setup, devices: Sequence[str], jobs: int) -> None:
        if not 1 <= jobs * max(len(devices), 1) <= MOST_LANES:
            raise InputError(f"--jobs must be at least 1, and give at most {MOST_LANES} over all the devices")
        packed, shares = wire.dumps(setup), seats(devices or [""], own_cores())
        self._lanes = {
            f"{device or 'local'}#{number}": Lane(seat, packed, {**os.environ, **_showing(device)})
            for number in range(jobs)
            for device, seat in shares.items()
        }
        self._threads = ThreadPoolExecutor(len(self._lanes))

    def free(self, busy: Collection[str]) -> list[str]:
        return [name for name in self._lanes if name not in busy]

    def alive(self, place: str) -> bool:
        return True

    def start(self, place: str, job: Job[Any]) -> Future[bytes | None]:
        return self._threads.submit(self._lanes[place].call, wire.dumps(job))

    def reply(self, future: Future[bytes | None]) -> bytes | None:
        return future.result()

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.hang_up()
        self._threads.shutdown(cancel_futures=True)
        for lane in self._lanes.values():
            lane.close()


def parse_devices(text: str) -> list[str]:
    """Such as `0,1`, `cuda:0,cuda:1`, a GPU's UUID, or `cpu`."""
    names = [word.removeprefix("cuda:") for word in text.replace(",", " ").split()]
    if not names or not all(
        name.isdecimal() or name == "cpu" or name[:4] in ("GPU-", "MIG-") for name in names
    ):
        raise InputError(f"--devices {text!r}: expected GPU numbers such as 0,1, GPU UUIDs, or cpu")
    names = [str(int(name)) if name.isdecimal() else name for name in names]
    if len(set(names)) < len(names):
        raise InputError(f"--devices {text}: a device is named twice; to overlap checks on it, use --jobs")
    for name in names:
        _showing(name)
    return names


def _showing(device: str) -> dict[str, str]:
    """The variables that show a process one device. Numbers count among the GPUs that we were given."""
    if not device:
        return {}
    shown = "" if device == "cpu" else device
    if device.isdecimal() and VISIBLE in os.environ:
        given = os.environ[VISIBLE].replace(",", " ").split()
        if int(device) >= len(given):
            raise InputError(f"there is no GPU {device}: {VISIBLE} shows {len(given)}, which count from 0")
        shown = given[int(device)]
    return {VISIBLE: shown, ASSIGNED: device}
