"""What one side does must not reach the other, the report, or the machine afterwards."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest


def shared_a_process(case):
    """True too if they shared one until a busy machine made them seem to disturb each other."""
    return not case["timed_apart"] or any("as alone" in note for note in case["notes"])


def test_helper_modules_of_one_name_stay_apart(project):
    project.write("old/helper.py", "side = 'old'", header="")
    project.write("new/helper.py", "side = 'new'", header="")
    body = """
    import helper
    def {}(x):
        import helper as late
        assert helper.side == late.side == "{}"
        return x * 2
    """
    project.write("old/kernel.py", body.format("reference", "old"))
    project.write("new/kernel.py", body.format("fast", "new"), header="")
    [case] = project.run("old/kernel.py", "--candidate", "new/kernel.py:fast")
    assert (case["status"], shared_a_process(case), case["candidate"]) == (
        "correct",
        True,
        "new/kernel.py:fast",
    )


SETTINGS = """
import torch, threadpoolctl
def state():
    blas = [pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"]
    return (torch.get_num_threads(), blas, torch.get_float32_matmul_precision(), torch.get_default_dtype(),
        torch.is_grad_enabled(), np.geterr()["divide"], os.environ.get("MODE"), sys.float_info.min / 2 > 0)
"""


def test_settings_that_one_side_changes_do_not_leak(project):
    reference = """
    torch.set_num_threads(3)
    expected = state()
    assert expected[2:] == ("highest", torch.float32, True, "warn", None, True)
    def reference(x):
        assert state() == expected
        return x * 2
    """
    candidate = """
    assert torch.get_num_threads() == 3, "the case file sets up both sides"
    torch.set_num_threads(1); threadpoolctl.threadpool_limits(1)
    torch.set_float32_matmul_precision("medium")
    torch.set_default_dtype(torch.float64); os.environ["MODE"] = "fast"; torch.set_flush_denormal(True)
    expected = []
    def candidate(x):
        if not expected:
            torch.set_grad_enabled(False); np.seterr(divide="ignore"); expected.append(state())
        assert state() == expected[0]
        return x * 2
    """
    project.write("case.py", SETTINGS + textwrap.dedent(reference))
    project.write("other.py", SETTINGS + textwrap.dedent(candidate))
    [case] = project.run("case.py", "--candidate", "other.py")
    assert (case["status"], shared_a_process(case)) == ("correct", True), case
    assert [case[f"{side}_timing"]["threads"]["torch"] for side in ("reference", "candidate")] == [3, 1]


def test_thread_variables_set_above_the_imports_take_effect(project):
    body = """
    import os
    os.environ["OPENBLAS_NUM_THREADS"] = "{0}"
    import numpy as np, threadpoolctl
    threads = {{pool["num_threads"] for pool in threadpoolctl.threadpool_info()}}
    inputs = np.ones(4)
    def reference(x):
        assert threads <= {{1}}
        return x
    candidate = reference
    """
    project.write("case.py", body.format(1), header="")
    project.write("other.py", "os.environ['OMP_NUM_THREADS'] = '1'\ndef candidate(x): return x")
    same, other = project.run("case.py", "--candidate", "candidate", "--candidate", "other.py")
    assert [(case["status"], not shared_a_process(case)) for case in (same, other)] == [
        ("correct", False),
        ("correct", True),
    ]
    assert "OMP_NUM_THREADS" in other["notes"][0]


def test_a_candidate_that_slows_the_reference_is_timed_apart(project):
    project.write("case.py", "def reference(x):\n time.sleep(0.001 + getattr(np, 'drag', 0)); return x * 2")
    project.write("other.py", "np.drag = 0.03\ndef candidate(x):\n time.sleep(0.001); return x * 2")
    [case] = project.run("case.py", "--candidate", "other.py", "--budget", "1")
    assert case["timed_apart"]
    assert "beside the candidate" in case["notes"][0]
    assert case["speedup"] < 5


def test_sides_that_cannot_be_loaded_together_are_timed_apart(project):
    case = project.case("assert not hasattr(np, 'registered'); np.registered = True\ncandidate = reference")
    assert (case["status"], case["timed_apart"]) == ("correct", True)


def test_every_timed_call_of_an_in_place_kernel_gets_fresh_inputs(project):
    fresh = (
        "def inputs(): return np.arange(9.0), [1]\n"
        "def reference(x, todo):\n assert x[1] == todo[0]; return x * 2\n"
    )
    cases = project.suite(
        {
            "array": fresh + "def candidate(x, todo):\n assert x[1] == 1; x *= 2; return x",
            "list": fresh + "def candidate(x, todo): return x * 2 * todo.pop()",
            "late": "calls = []\ndef candidate(x):\n x[0] += len(calls); calls.append(1); return x * 2",
        },
        "--draws=1",
    )
    for case in cases.values():
        assert (case["status"], shared_a_process(case)) == ("correct", True)
        assert "its inputs" in " ".join(case["notes"])


def test_thread_pools_work_in_a_candidate(project):
    case = project.case(
        """
        import numba, concurrent.futures
        pool = concurrent.futures.ThreadPoolExecutor(2)
        @numba.njit(parallel=True, cache=True)
        def double(x):
            for row in numba.prange(len(x)):
                for column in range(x.shape[1]):
                    x[row, column] *= 2
            return x
        def candidate(x): return double(pool.submit(np.matmul, np.eye(512, 64, dtype="f"), x).result()[:64])
        """
    )
    assert case["status"] == "correct", case


@pytest.mark.parametrize("flags", [[], ["--in-process"]])
def test_prints_never_reach_the_json(project, flags):
    noisy = """
    import ctypes
    print("loading")
    def candidate(x):
        print("python"); os.write(1, b"raw \\xff"); ctypes.CDLL(None).puts(b"native")
        return x * 2
    """
    assert project.case(noisy, *flags)["status"] == "correct"
    assert all(word in project.err for word in ("loading", "python", "raw", "native"))


def _alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def _wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9), (None, 1)])
def test_nothing_is_left_behind(project, ending, status):
    project.write(
        "case.py",
        """
        import signal, subprocess
        def candidate(x):
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            children = [subprocess.Popen(["sleep", "100"], start_new_session=new).pid for new in (0, 1)]
            with open("draft", "w") as file:
                print(os.getpid(), os.getppid(), *children, file=file)
            os.rename("draft", "pids")
            time.sleep(100)
        """,
    )
    command = [sys.executable, "-m", "trueup", "run", "case.py", "--timeout", "100" if ending else "2"]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as parent:
        _wait_until(Path("pids").exists)
        if ending:
            parent.send_signal(ending)
        assert parent.wait(60) == status
    pids = Path("pids").read_text().split()
    if ending == signal.SIGKILL:
        _wait_until(lambda: not any(map(_alive, pids)))
    assert not any(map(_alive, pids))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_descriptor_stays_open(project):
    project.case("candidate = reference")
    before = len(os.listdir("/proc/self/fd"))
    project.suite({"right": "candidate = reference", "crash": "def candidate(x): os.abort()"})
    assert len(os.listdir("/proc/self/fd")) <= before
