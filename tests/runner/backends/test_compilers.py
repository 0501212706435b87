"""Each compiler, for real, on the CPU."""

import pytest

MODEL = """
    torch.set_grad_enabled(False)
    layers = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.BatchNorm1d(16)).eval()
    def inputs(): return {"x": torch.randn(16, 8).T, "unused": torch.ones(2), "scale": 0.5}
    def reference(x, unused, scale):
        y = layers(x)
        y *= scale
        return {"y": y.softmax(-1), "best": (x.argmax(), None)}
"""
MODEL_OUTPUTS = {"y": True, "best[0]": True}


def test_inductor_matches_eagers_random_numbers_and_compiles_once(judge):
    found = judge("torch", "reference = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.SiLU())", "inductor")
    assert (found.status, found.compilation.graphs) == ("correct", 1)
    assert found.compilation.time > 0
    assert found.time() > 0
    # Had a later process missed the cache, it would have saved a second graph.
    assert len(list(found.check.task.build.glob("fxgraph/*/*/*"))) == 1
    assert found.compilation.artifact_size > 0


@pytest.mark.parametrize(
    ("body", "backend", "status", "words"),
    [
        (
            "inner = torch.compiler.disable(lambda x: x + 1)\ndef reference(x): return inner(x)",
            "eager",
            "pass_miss",
            "captured no graph",
        ),
        (
            "torch.compiler.set_stance('force_eager')\ndef reference(x): return x + 1\n"
            "def backend(f):\n compiled = torch.compile(f, backend='eager')\n return lambda x: compiled(x)",
            "case.py",
            "pass_miss",
            "captured no graph",
        ),
        (
            "torch._dynamo.config.suppress_errors = True\ndef reference(x): return x + 1\n"
            "def backend(graph, inputs): raise ValueError('no rule')",
            "torch:case.py",
            "compile_fail",
            "no rule",
        ),
        (
            "def reference(x): return x + 1\ndef backend(gm, inputs): return gm.forward",
            "case.py",
            "pass_miss",
            "every graph as it was",
        ),
        (
            "def reference(x): return x + 1\ndef backend(gm, inputs): return lambda x: x.view(7)",
            "case.py",
            "runtime_fail",
            "invalid for input",
        ),
    ],
)
def test_what_did_not_compile_never_counts_as_compiled(judge, body, backend, status, words):
    found = judge("torch", body, backend)
    assert found.status == status
    assert words in found.message


def test_a_graph_pass_is_judged_and_a_graph_break_is_noted(judge):
    body = """
        import trueup
        def reference(x):
            x = torch.sin(x)
            torch._dynamo.graph_break()
            return x + 1
        def backend(gm, inputs):
            for node in gm.graph.find_nodes(op="call_function", target=torch.sin):
                node.target = torch.cos
                gm.recompile()
                return gm
            raise trueup.PassMiss
    """
    found = judge("torch", body, "case.py", draws=1)
    assert (found.status, found.compilation.graphs) == ("accuracy", 2)
    assert "graph break" in found.notes


def test_a_function_that_is_skipped_whole_is_noted(judge):
    body = """
        def step(x): return x.sin()
        def reference(x):
            for _ in range(2):
                x = step(x + 1)
                print(end="")
            return x
    """
    found = judge("torch", body, "eager", draws=1)
    assert (found.status, found.notes[:12]) == ("correct", "partly eager")


def test_onnx_runtime(judge):
    found = judge("torch", MODEL, "onnxruntime")
    assert (found.status, found.passed) == ("correct", MODEL_OUTPUTS)
    assert found.compilation.artifact_size > 16 * 16 * 4
    assert 2 < found.compilation.dispatch_count < 10
    assert found.time() > 0


def test_iree_reports_its_sizes_and_dispatches(judge):
    found = judge("torch", MODEL, "iree")
    assert (found.status, found.passed) == ("correct", MODEL_OUTPUTS)
    assert 0 < found.compilation.dispatch_size < found.compilation.artifact_size
    assert 1 < found.compilation.dispatch_count < 10


def test_iree_takes_bfloat16(judge):
    body = "def inputs(): return torch.randn(8).bfloat16()\ndef reference(x): return x * x"
    assert judge("torch", body, "iree", draws=1).status == "correct"


def test_random_numbers_from_another_generator_are_not_called_wrong(judge):
    found = judge("torch", "def reference(x): return x + torch.rand_like(x)", "onnxruntime", draws=1)
    assert found.status == "undecided"
    assert "random numbers" in found.message


def test_a_numpy_reference_is_refused_in_words(judge):
    found = judge("numpy", "", "onnxruntime")
    assert found.status == "compile_fail"
    assert "takes torch tensors" in found.message


@pytest.mark.parametrize("backend", ["jax", "iree"])
def test_jax_references(judge, backend):
    body = """
        weights = jnp.arange(64.0).reshape(16, 4) / 64
        def inputs(rng): return jnp.asarray(rng.standard_normal((8, 16), dtype=np.float32)), 1
        def reference(x, axis): return jax.nn.softmax(x @ weights, axis), x.max()
    """
    found = judge("jax", body, backend)
    assert (found.status, found.precise) == ("correct", True)
    assert found.compilation.artifact_size > 0


@pytest.mark.parametrize(
    ("body", "backend", "words"),
    [
        ("def reference(x): return x if x.sum() > 0 else -x", "jax", "TracerBoolConversionError"),
        ("def reference(x): return x + 1", "iree:--no-such-flag", "no-such-flag"),
    ],
)
def test_a_compilers_refusal_is_a_compile_fail(judge, body, backend, words):
    found = judge("jax", body, backend)
    assert found.status == "compile_fail"
    assert words in found.message
