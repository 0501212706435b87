import itertools
import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.runner.suites.waiting import QUICK, calls, logging_candidate, timed_alone, wait_for
from trueup.errors import InputError
from trueup.runner.executors.pool import Pool
from trueup.runner.executors.seats import Seat, seats


@pytest.fixture(autouse=True)
def own_locks(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    monkeypatch.setattr(tempfile, "tempdir", None)


def test_devices_get_equal_shares_of_the_cores_or_else_take_turns():
    cores = range(9000, 9005)
    assert seats(["0", "1"], cores) == {"0": Seat((9000, 9001), "0"), "1": Seat((9002, 9003), "1")}
    assert set(seats(["0", "1"], cores[:1]).values()) == {Seat((), "all")}


def test_each_device_runs_its_own_cases_on_its_own_cores(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    log = Path("calls.log").absolute()
    bodies = {name: logging_candidate(log, "print('hello'); return x + x") for name in "abc"}
    assert [case["status"] for case in project.suite(bodies, *QUICK, "--devices", "0,1").values()] == [
        "correct"
    ] * 3
    assert project.err.count("hello") == 3
    shares = seats(["4", "7"], os.sched_getaffinity(0))
    assert {call["device"]: set(call["cores"]) for call in calls(log)} == {
        device: set(seat.cores) or os.sched_getaffinity(0) for device, seat in shares.items()
    }
    project.command("suite", "--devices", "2")
    assert "there is no GPU 2" in project.err


def test_checks_overlap_but_timing_runs_alone(project):
    log = Path("calls.log").absolute()
    meeting = f"""
open({str(log.parent)!r} + "/arrived-" + os.path.basename(__file__), "w").close()
while sum(name.startswith("arrived-") for name in os.listdir({str(log.parent)!r})) < 2:
    time.sleep(0.01)
"""
    bodies = {name: logging_candidate(log, pause=0.005) + meeting for name in "abcd"}
    cases = project.suite(bodies, "--jobs", "2", "--timeout", "100", "--draws", "1", "--no-precise")
    assert all(case["speedup"] for case in cases.values())
    assert timed_alone(log)


class Doomed:
    """Places that die under every job."""

    def __init__(self, names):
        self.names, self.started = names, 0

    def free(self, busy):
        return [name for name in self.names if name not in busy]

    def start(self, place, job):
        self.started += 1
        return self

    def add_done_callback(self, callback):
        callback(self)

    def done(self):
        return True

    def reply(self, future):
        return None


class Job:
    name = "job"

    def abandoned(self, reason):
        return reason


def test_a_job_that_keeps_losing_its_worker_is_reported_once():
    places = Doomed(["w"])
    assert list(Pool(places, len, len, 60).map([Job()])) == [(0, "its worker was lost 3 times, last w")]
    assert places.started == 3


def test_a_cluster_without_workers_is_not_waited_for_without_end():
    with pytest.raises(InputError, match="no worker for 60 s"):
        list(Pool(Doomed([]), len, len, 60, itertools.count(0, 100).__next__).map([Job()]))


def test_on_a_real_cluster_every_case_is_reported_once_though_a_worker_is_killed(project, tmp_path):
    pytest.importorskip("distributed")
    log, hold, listing, elsewhere = (
        tmp_path / name for name in ("calls.log", "hold", "scheduler.json", "elsewhere")
    )
    elsewhere.mkdir()
    hold.touch()
    project.write("suite/_helper.py", "factor = int(open('factor.txt').read())", header="")
    project.write("factor.txt", "2", header="")
    for name in "abc":
        body = logging_candidate(log, "return x * factor", hold, pause=0.005)
        project.write(f"suite/{name}.py", body + "from _helper import factor")
    project.write(
        "suite/d.py", "parameters = [{'n': 1}]\ninputs = lambda n: np.ones(n)\ndef candidate(x): 1 / 0"
    )

    with ExitStack() as stack:

        def start(module, *words, folder=elsewhere, **variables):
            command = [sys.executable, "-m", module, *map(str, words)]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=os.environ | variables))
            stack.callback(process.kill)
            return process

        local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        start("distributed.cli.dask_scheduler", *local, "--port", "0", "--scheduler-file", listing)
        wait_for(lambda: listing.exists() and listing.read_text().endswith("}"))
        address = json.loads(listing.read_text())["address"]
        workers = {
            name: start("distributed.cli.dask_worker", address, *local, "--no-nanny", WORKER=name)
            for name in "12"
        }
        flags = ("--cluster", address, "--json", "out.json", "--budget", "0.02", "--no-precise")
        run = start("trueup", "run", "suite", *flags, folder=tmp_path)
        wait_for(lambda: len({call["worker"] for call in calls(log)}) == 2)
        workers["1"].kill()
        victim = next(call for call in calls(log) if call["worker"] == "1")
        wait_for(lambda: not Path(f"/proc/{victim['pid']}").exists())
        hold.unlink()
        assert run.wait(120) == 1

    cases = json.loads(Path("out.json").read_text())["cases"]
    assert [(case["name"], case["status"]) for case in cases] == [
        *((name, "correct") for name in "abc"),
        ("d[n=1]", "runtime_fail"),
    ]
    assert {call["worker"] for call in calls(log) if call["name"] == victim["name"]} == {"1", "2"}
    assert all(call["file"].startswith(str(tmp_path / "temporary")) for call in calls(log))
    assert f'File "{tmp_path}/suite/d.py"' in cases[3]["traceback"]
    assert timed_alone(log)
