import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from tests.runner.suites.waiting import QUICK, calls, logging_candidate, wait_for
from trueup.runner.needs import Needs
from trueup.runner.store import Store


def test_after_kill_9_no_case_is_lost_or_repeated_unless_it_changed(project):
    log, hold = Path("calls.log").absolute(), Path("hold").absolute()
    hold.touch()
    project.write("suite/_helper.py", "factor = 2", header="")
    project.write(
        "suite/a.py", logging_candidate(log, "return x * __import__('_helper').factor") + "import _helper"
    )
    project.write("suite/b.py", logging_candidate(log, "return x * np.float32('nan')"))
    project.write("suite/c.py", logging_candidate(log, hold=hold))
    project.write("suite/d.py", logging_candidate(log))
    with subprocess.Popen([sys.executable, "-m", "trueup", "run", "suite", "--budget=0.02", *QUICK]) as run:
        try:
            wait_for(lambda: len(calls(log)) == 3)
        finally:
            run.kill()
    wait_for(lambda: not Path(f"/proc/{calls(log)[2]['pid']}").exists())
    hold.unlink()

    def repeated(*words):
        log.unlink(missing_ok=True)
        cases = project.run("suite", *QUICK, *words)
        assert [case["name"] for case in cases] == list("abcd")
        return "".join(dict.fromkeys(call["name"] for call in calls(log)))

    assert repeated("--resume") == "cd"
    first = project.result["cases"]
    assert [case["status"] for case in first] == ["correct", "accuracy", "correct", "correct"]
    assert first[1]["outputs"][0]["worst"][0]["candidate"] == "nan"
    assert repeated("--resume") == ""
    assert project.result["cases"] == first

    project.write("suite/_helper.py", "factor = 3", header="")
    assert repeated("--resume") == "a"
    assert project.result["cases"][0]["status"] == "accuracy"
    assert repeated("--resume", "--rtol", "0.1", "--atol", "0") == "abcd"
    assert repeated() == "abcd"


def test_a_damaged_or_foreign_file_counts_as_no_result(tmp_path):
    class Foreign:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    store = Store(tmp_path / "store")
    store.put("key", "code", Foreign())
    assert store.get("key", "code") is None
    assert not (tmp_path / "ran").exists()
    [path] = (tmp_path / "store").glob("*.case")
    path.write_bytes(b"code\n" + pickle.dumps([1, 2, 3])[:-3])
    assert store.get("key", "code") is None


FILES = {
    "cases/case.py": """
        import sys, helper, installed
        from kernels.fused import go
        sys.path.insert(0, "..")
        import common
        build(HERE / "k.cu", f"{HERE}/{name}.ptx", "cc -shared shim.c", "weights", "out.json")
    """,
    "cases/helper.py": "from deeper import x; import_module('late'); load(HERE.parent.parent / 'up.ptx')",
    "cases/late.py": "",
    "up.ptx": "",
    "cases/deeper.py": "",
    "cases/kernels/__init__.py": "",
    "cases/kernels/fused.py": "from . import tiles",
    "cases/kernels/tiles.py": "",
    "cases/k.cu": '#include "k.cuh"',
    "cases/k.cuh": "",
    "cases/any.ptx": "",
    "cases/shim.c": "",
    "cases/weights/w.npy": "",
    "cases/weights/calls.log": "",
    "common.py": "",
}


@pytest.fixture
def tree(project, monkeypatch):
    for name, text in (
        FILES | dict.fromkeys(["cases/other.py", "out.json", "src/installed/core.py"], "")
    ).items():
        project.write(name, text, header="")
    monkeypatch.syspath_prepend("src")


def test_a_case_needs_what_it_imports_includes_and_names(tree):
    found = Needs([Path("out.json")]).files([Path("cases/case.py")])
    assert found == sorted(Path(name).absolute() for name in FILES)


@pytest.mark.parametrize(
    ("name", "matters"),
    [
        ("cases/k.cuh", True),
        ("src/installed/core.py", True),
        ("cases/other.py", False),
        ("cases/weights/w.npy", True),
        ("cases/weights/calls.log", False),
    ],
)
def test_only_its_own_code_makes_a_case_stale(tree, name, matters):
    before = Needs().digest([Path("cases/case.py")])
    Path(name).write_text("changed")
    assert (Needs().digest([Path("cases/case.py")]) != before) == matters


def test_code_at_an_absolute_path_is_watched_but_not_shipped(tmp_path):
    case, library = tmp_path / "case.py", tmp_path / "kernel.so"
    case.write_text(f"CDLL({str(library)!r})")
    before = Needs().digest([case])
    library.write_text("built")
    assert Needs().digest([case]) != before
    assert Needs().files([case]) == [case]
