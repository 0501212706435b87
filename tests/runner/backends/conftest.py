import textwrap
from types import SimpleNamespace

import pytest

from trueup.runner import backends, libraries
from trueup.runner.cases import Case
from trueup.runner.checking import Check
from trueup.runner.options import RunOptions
from trueup.runner.processes import Processes
from trueup.runner.sources import FileSource, Target
from trueup.runner.worker.session import Session, Task, Timing

HEADERS = {
    "numpy": """
        import numpy as np
        def inputs(rng): return rng.standard_normal((8, 16), dtype=np.float32)
        def reference(x): return x * 2
    """,
    "torch": """
        import torch
        def inputs(): return torch.randn(8, 16)
    """,
    "jax": """
        import jax, jax.numpy as jnp, numpy as np
        def inputs(rng): return jnp.asarray(rng.standard_normal((8, 16), dtype=np.float32))
    """,
}


@pytest.fixture(scope="package")
def workers():
    """One template for all these tests: importing the compilers costs more than using them."""
    processes = Processes(300, print, lambda: None)
    yield processes
    processes.close()


@pytest.fixture
def judge(workers, tmp_path, monkeypatch):
    """Checks a case, without timing it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("TORCHINDUCTOR_VEC_ISA_OK", "1")  # spares ten seconds of probing on a new machine

    def time_candidate(check, variables):
        with workers.worker(variables) as worker:
            worker.ask(Session.start_alone, Timing(check.task, check.first_draw.inputs, False, False), 1, 0)
            return worker.ask(Session.sample, 1, 2)

    def judge(library, body, backend=None, backward=False, draws=2):
        path = tmp_path / "case.py"
        path.write_text(textwrap.dedent(HEADERS[library]) + textwrap.dedent(body))
        choice = backend and backends.choose(backend, backward)
        workers.preload([library, *(choice.libraries if choice else ())])
        task = Task(FileSource(path, Target(path)), backend=choice, backward=backward)
        variables = libraries.startup_variables()
        case = Case(name="case", parameters={}, candidate="", task=task, variables=variables, replay="")
        check = Check(case, workers, RunOptions(draws=draws), {})
        verdict = check.run(lambda _: None, None)
        return SimpleNamespace(
            status=verdict.status,
            message=verdict.message,
            precise=verdict.precise,
            passed={output.name: output.passed for output in verdict.outputs},
            notes=" ".join(check.notes),
            compilation=check.compilation,
            check=check,
            time=lambda: time_candidate(check, variables),
        )

    return judge
