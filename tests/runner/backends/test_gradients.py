"""`--backward`."""

import pytest

WRONG_BACKWARD = """
    def reference(x): return x * x
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x * x
        @staticmethod
        def backward(context, above):
            return 2 * context.saved_tensors[0]  # right only where `above` is all ones
    candidate = Square.apply
"""


def test_a_wrong_gradient_fails_only_when_gradients_are_judged(judge):
    assert judge("torch", WRONG_BACKWARD, draws=1).status == "correct"
    found = judge("torch", WRONG_BACKWARD, backward=True)
    assert (found.status, found.passed) == ("accuracy", {"output": True, "grad.inputs[0]": False})


def test_the_gradients_of_weights_are_judged(judge):
    body = """
        layer = torch.nn.Linear(16, 4)
        def reference(x): return layer(x)
        def candidate(x): return x @ layer.weight.T + layer.bias.detach()
    """
    found = judge("torch", body, backward=True)
    assert [name for name, passed in found.passed.items() if not passed] == ["grad.weights.bias"]


def test_weights_held_in_another_form_are_left_out_with_a_note(judge):
    body = """
        reference = torch.nn.Linear(16, 4, bias=False)
        packed = reference.weight.detach().T.clone().requires_grad_()
        def candidate(x): return x @ packed
    """
    found = judge("torch", body, backward=True)
    assert (found.status, list(found.passed), found.precise) == (
        "correct",
        ["output", "grad.inputs[0]"],
        True,
    )
    assert found.notes.endswith("name and shape: weight")


def test_marked_inputs_are_the_only_ones_differentiated(judge):
    body = """
        def inputs(): return torch.randn(8, 4, requires_grad=True), torch.zeros(4), torch.ones(4)
        reference = candidate = torch.nn.functional.batch_norm
    """
    assert judge("torch", body, backward=True, draws=1).passed == {"output": True, "grad.inputs[0]": True}


def test_torch_compile_is_judged_backwards(judge):
    body = "reference = torch.nn.Sequential(torch.nn.Linear(16, 4), torch.nn.Softmax(-1))"
    found = judge("torch", body, "aot_eager", backward=True, draws=1)
    assert (found.status, found.notes) == ("correct", "")
    assert "grad.weights.0.bias" in found.passed


@pytest.mark.parametrize(
    ("backend", "passed"),
    [("jax", True), (None, False)],
)
def test_jax_gradients(judge, backend, passed):
    body = """
        def reference(x): return x * x, x.argmax()
        def candidate(x): return x * jax.lax.stop_gradient(x), x.argmax()
    """
    found = judge("jax", body, backend, backward=True, draws=1)
    assert found.passed == {"output[0]": True, "output[1]": True, "grad.inputs[0]": passed}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("reference = candidate = torch.argmax", "no gradient to judge"),
        ("reference = candidate = torch.sin\ndef check(*_): return True", "check()"),
    ],
)
def test_no_gradient_is_no_pass(judge, body, words):
    found = judge("torch", body, backward=True)
    assert found.status == "eager_fail"
    assert words in found.message
