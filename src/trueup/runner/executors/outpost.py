"""What runs inside a Dask worker: it keeps a lane for each run, and a copy of the files that were shipped."""

import os
import shutil
import socket
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

from trueup import __version__
from trueup.runner.executors import wire
from trueup.runner.executors.lanes import VISIBLE, Lane
from trueup.runner.executors.seats import Seat, own_cores, seats

# Dask sets these for its own sake. One slows allocation, and the other would give all processes one layout.
_DASKS_OWN = ("MALLOC_TRIM_THRESHOLD_", "PYTHONHASHSEED")
_IDLE_SECONDS = 300.0  # a run that was killed never says that it is over


class Description(NamedTuple):
    version: str
    host: str
    device: str
    cores: list[int]


class Delivery(NamedTuple):
    """A job, and all that a worker needs for it."""

    run: str
    setup: bytes
    job: bytes
    folder: str  # the client's working folder
    files: dict[str, tuple[bytes, int]]  # the content and mode at each absolute path
    devices: list[str]  # of all the workers on this host
    cores: list[int]


class _Post:
    def __init__(self) -> None:
        from distributed import get_worker

        # Dask clears this folder, even after the worker was killed.
        self.root = Path(tempfile.mkdtemp(prefix="trueup-", dir=get_worker().local_directory)).resolve()
        self.lane: Lane | None = None
        self.timer: threading.Timer | None = None


_posts: dict[str, _Post] = {}


def describe() -> Description:
    """A worker's device is the first GPU that it is shown, as under dask-cuda."""
    device = os.environ.get(VISIBLE, "0").split(",")[0].strip() or "cpu"
    return Description(__version__, socket.gethostname(), device, own_cores())


def perform(delivery: Delivery) -> bytes | None:
    post = _posts[delivery.run] = _posts.get(delivery.run) or _Post()
    if post.timer:
        post.timer.cancel()
    try:
        for name, (content, mode) in delivery.files.items():
            _place(wire.under(post.root, name), content, mode)
        return _lane(post, delivery, seats(delivery.devices, delivery.cores)[describe().device]).call(
            delivery.job
        )
    finally:
        post.timer = threading.Timer(_IDLE_SECONDS, dismiss, [delivery.run])
        post.timer.daemon = True
        post.timer.start()


def dismiss(run: str) -> None:
    if post := _posts.pop(run, None):
        if post.timer:
            post.timer.cancel()
        if post.lane:
            post.lane.close()
        shutil.rmtree(post.root, ignore_errors=True)


def _lane(post: _Post, delivery: Delivery, seat: Seat) -> Lane:
    if post.lane and post.lane.seat == seat:
        return post.lane
    if post.lane:
        post.lane.close()
    folder = wire.under(post.root, delivery.folder)
    folder.mkdir(parents=True, exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if name not in _DASKS_OWN}
    post.lane = Lane(seat, delivery.setup, environment, post.root, folder)
    return post.lane


def _place(path: Path, content: bytes, mode: int) -> None:
    """An unchanged file keeps its date, by which compilers' caches go."""
    if not (path.is_file() and path.read_bytes() == content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(mode & 0o777 | 0o600)
