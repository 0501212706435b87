"""`Places` on a Dask cluster: a lane on each worker. Dask carries the jobs that `Pool` deals out."""

import logging
import os
import uuid
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from trueup import __version__
from trueup.errors import InputError
from trueup.runner.executors import outpost, wire
from trueup.runner.executors.jobs import Job, Setup
from trueup.runner.needs import Needs

_CONNECT_SECONDS = 10
_MOST_SHIPPED = 256 << 20


class Cluster:
    def __init__(self, setup: Setup, address: str, needs: Needs) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("--cluster needs Dask: pip install 'trueup[cluster]'") from None
        if not address.strip():  # Dask would start a cluster of its own
            raise InputError("--cluster needs the scheduler's address, such as tcp://127.0.0.1:8786")
        try:
            self._client: Any = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"--cluster {address}: no Dask scheduler answers there ({error})") from None
        self._address, self._needs, self._lost = address, needs, (distributed.KilledWorker, CancelledError)
        self._run, self._setup = uuid.uuid4().hex, wire.dumps(setup)
        self._known: dict[str, outpost.Description] = {}  # every worker ever seen
        self._present: set[str] = set()
        self._shares: dict[str, tuple[list[str], list[int]]] = {}  # each host's devices and cores

    def free(self, busy: Collection[str]) -> list[str]:
        self._look()
        hosts = defaultdict(list)
        for address, worker in self._known.items():
            hosts[worker.host].append(address)
        found = []
        for host, addresses in hosts.items():
            workers = [self._known[address] for address in addresses]
            share = sorted({one.device for one in workers}), sorted({n for one in workers for n in one.cores})
            if not any(address in busy for address in addresses):
                self._shares[host] = share
            if self._shares[host] == share:  # a new device's cores are handed over once the host is idle
                found += [
                    address for address in addresses if address in self._present and address not in busy
                ]
        return found

    def alive(self, place: str) -> bool:
        return place in self._present

    def start(self, place: str, job: Job[Any]) -> Any:
        paths = self._needs.files(job.task)
        if (size := sum(path.stat().st_size for path in paths)) > _MOST_SHIPPED:
            largest = max(paths, key=lambda path: path.stat().st_size)
            raise InputError(
                f"{job.name} needs {size >> 20} MiB of files, and at most {_MOST_SHIPPED >> 20} are shipped; "
                f"put {largest} on the workers and open it by its absolute path"
            )
        files = {str(path): (path.read_bytes(), path.stat().st_mode) for path in paths}
        share = self._shares[self._known[place].host]
        delivery = outpost.Delivery(self._run, self._setup, wire.dumps(job), os.getcwd(), files, *share)
        with self._connected(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(outpost.perform, delivery, workers=[place], pure=False)

    def reply(self, future: Any) -> bytes | None:
        # An answer that died with its worker would be waited for without end.
        with suppress(*self._lost, TimeoutError):
            answer: bytes | None = future.result(timeout=3 * _CONNECT_SECONDS)
            return answer
        with self._connected():
            future.cancel()
        return None

    def close(self) -> None:
        with suppress(Exception), self._connected():  # the cluster may be gone
            self._client.run(outpost.dismiss, self._run, on_error="ignore")
        log = logging.getLogger("distributed.client")  # it logs a traceback if closed while reconnecting
        log.disabled, disabled = True, log.disabled
        self._client.close()
        log.disabled = disabled

    def _look(self) -> None:
        with self._connected():
            self._present = set(self._client.nthreads())
            for address in sorted(self._present - self._known.keys()):
                with suppress(OSError):  # it left again
                    self._known[address] = self._described(address)

    def _described(self, address: str) -> outpost.Description:
        worker = self._client.run(outpost.describe, workers=[address], on_error="return")[address]
        if isinstance(worker, OSError):
            raise worker
        if isinstance(worker, Exception) or worker.version != __version__:
            found = repr(worker) if isinstance(worker, Exception) else f"it has {worker.version}"
            raise InputError(f"the worker {address} needs trueup {__version__} installed: {found}")
        return outpost.Description(*worker)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        with suppress(OSError):
            if self._client.status == "running":
                yield
                return
        raise InputError(f"lost the Dask scheduler at {self._address}")
