import json
import textwrap
from pathlib import Path

import pytest

from trueup.cli import main

HEADER = """\
import os, sys, time
import numpy as np

def inputs(rng):
    return rng.standard_normal((64, 50), dtype=np.float32)

def reference(x):
    return x * 2

"""


class Project:
    """A working folder with case files. Timing gets almost no budget, and cannot fail a test."""

    def __init__(self, capfd):
        self.capfd = capfd

    def write(self, name, body, header=HEADER):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(header + textwrap.dedent(body), encoding="utf-8")

    def command(self, *words):
        self.status = main(["run", "--budget", "0.02", "--fail-on", "none", *words])
        self.out, self.err = self.capfd.readouterr()

    def run(self, *words):
        self.command(*words, "--json", "-")
        assert self.out, self.err
        self.result = json.loads(self.out)
        return self.result["cases"]

    def case(self, body, *words):
        self.write("case.py", body)
        [case] = self.run("case.py", *words)
        return case

    def suite(self, bodies, *words):
        for name, body in bodies.items():
            self.write(f"suite/{name}.py", body)
        return {case["name"]: case for case in self.run("suite", *words)}


@pytest.fixture
def project(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    return Project(capfd)
