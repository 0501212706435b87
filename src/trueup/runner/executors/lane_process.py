"""The process of a lane. It imports nothing heavy until it has its cores and its turn."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from trueup.errors import InputError
from trueup.runner.executors import wire
from trueup.runner.executors.seats import Turns


def main(descriptor: int) -> None:
    connection = Connection(descriptor)
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        seat, root, setup = connection.recv()
        if seat.cores:
            os.sched_setaffinity(0, seat.cores)
        _serve(connection, Turns(seat.turns), root, setup)
    sys.stderr.flush()
    os._exit(0)


def _serve(connection: Connection, turns: Turns, root: Path | None, packed_setup: bytes) -> None:
    printed: list[str] = []
    suite: Any = None

    def watch(_: str) -> None:
        if connection.poll():  # nothing is sent during a job, so the other end has gone
            raise KeyboardInterrupt

    @contextmanager
    def alone() -> Iterator[None]:
        suite.settle()
        turns.take(alone=True)
        yield

    with ExitStack() as stack:
        while True:
            job = connection.recv_bytes()
            turns.take(alone=False)
            try:
                if suite is None:
                    setup = wire.loads(packed_setup, root)
                    suite = setup.suite(watch, printed.append, alone=alone)
                    stack.enter_context(suite.started(setup.libraries))
                answer = wire.loads(job, root).do(suite)
                suite.settle()
            except (InputError, OSError) as error:
                answer = InputError(str(error))
            reply = wire.dumps((answer, printed), root)
            printed.clear()
            turns.leave()
            connection.send_bytes(reply)
