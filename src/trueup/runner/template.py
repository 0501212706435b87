"""A template process. It imports the heavy libraries, runs no user code, and forks workers on request.

Its workers end with it, and it ends when the parent's socket closes, however the parent died.
"""

import ctypes
import gc
import os
import signal
import socket
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import numpy.random  # noqa: F401  (NumPy loads it lazily, and every worker needs it)
from threadpoolctl import ThreadpoolController

from trueup.runner import libraries
from trueup.runner.channel import Channel
from trueup.runner.worker.serve import Outfit, serve

_DIE_WITH_PARENT, _ADOPT_ORPHANS = 1, 36  # PR_SET_PDEATHSIG and PR_SET_CHILD_SUBREAPER


class Template:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._workers: set[int] = set()

    def run(self) -> NoReturn:
        _linux_option(_ADOPT_ORPHANS, 1)
        signal.signal(signal.SIGTERM, lambda *_: self._quit())
        try:
            with suppress(EOFError, ConnectionError):
                while True:
                    method, argument = self._channel.next_order()
                    self._channel.answer(getattr(self, method)(argument))
                    del argument
        except Exception:
            traceback.print_exc()
        self._quit()

    def preload(self, names: list[str]) -> int:
        libraries.preload(names)
        ThreadpoolController()  # it remembers the paths that it resolved, which spares each worker that
        gc.freeze()  # so that a worker's collections do not copy the pages that it shares with us
        return 0

    def fork(self, outfit: Outfit) -> int:
        if pid := os.fork():
            os.setpgid(pid, pid)
            self._workers.add(pid)
            return pid
        try:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            _linux_option(_DIE_WITH_PARENT, signal.SIGKILL)
            self._channel.socket.close()
            serve(outfit)
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(1)

    def end(self, pid: int) -> int:
        """Kill a worker and all that it started. Returns its exit code, or minus the signal that ended it."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
        os.kill(pid, signal.SIGKILL)  # in case it left its group
        status = os.waitpid(pid, 0)[1]
        self._workers.remove(pid)
        while not self._workers and (strays := _children()):
            for stray in strays:
                os.kill(stray, signal.SIGKILL)
                os.waitpid(stray, 0)
        return os.waitstatus_to_exitcode(status)

    def _quit(self) -> NoReturn:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        for pid in list(self._workers):
            with suppress(OSError):
                self.end(pid)
        os._exit(0)


def _children() -> list[int]:
    """Here, the processes that workers started and that outlived them. Only Linux hands them to us."""
    with suppress(ChildProcessError):
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)  # raises if there are none
        return [int(path.parent.name) for path in Path("/proc").glob("[0-9]*/stat") if _is_child(path)]
    return []


def _is_child(stat: Path) -> bool:
    try:
        return int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid()
    except (OSError, IndexError):
        return False


def _linux_option(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def main(descriptor: int) -> NoReturn:
    Template(Channel(socket.socket(fileno=descriptor))).run()
