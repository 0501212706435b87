"""Freezing values for other processes, and widening them to float64."""

from dataclasses import dataclass
from functools import partial

import ml_dtypes
import numpy as np
import pytest
import torch

from trueup.runner.frozen import freeze, thaw
from trueup.runner.worker.widening import NUDGE, Widener
from trueup.runner.worker.writes import Watched

BASE = np.arange(240, dtype=np.float32).reshape(4, 6, 10)
WEIGHTS = np.full(3, 0.1, np.float32)


@pytest.mark.parametrize(
    "array",
    [
        BASE,
        BASE.T,
        BASE[::-1, 1::2, 3:],
        np.broadcast_to(BASE[0, 0], (5, 10)),
        np.lib.stride_tricks.sliding_window_view(BASE.ravel(), 4),
        BASE.astype(">f8"),
        BASE.astype(ml_dtypes.bfloat16),
        np.array(3),
        np.arange(10**6)[5:9],
    ],
)
def test_a_thawed_array_keeps_its_layout(array):
    parcel = freeze(array)
    copy = thaw(parcel)
    assert (copy.strides, copy.dtype, copy.flags.writeable) == (
        array.strides,
        array.dtype,
        array.flags.writeable,
    )
    assert copy.tobytes() == array.tobytes()
    assert not np.shares_memory(copy, thaw(parcel))
    assert parcel.file.size < 10_000


@pytest.mark.parametrize("zeros", [np.zeros, torch.zeros])
def test_views_of_one_buffer_still_overlap(zeros):
    whole = zeros((4, 4))
    copy, column = thaw(freeze((whole, whole[:, 1])))
    column += 1
    assert (copy.sum(), whole.sum()) == (4, 0)


def test_tensors_keep_their_layout_and_kind():
    tensors = [
        torch.randn(4, 6).T[1:].bfloat16(),
        torch.ones(3, requires_grad=True),
        torch.empty(0),
        torch.tensor(2),
    ]
    for tensor, copy in zip(tensors, thaw(freeze(tensors)), strict=True):
        torch.testing.assert_close(copy, tensor, rtol=0, atol=0, check_stride=True)
        assert copy.requires_grad == tensor.requires_grad


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # torch's own, as its compiler is imported
def test_a_compiled_function_is_compiled_again_when_thawed():
    copy = thaw(freeze(torch.compile(lambda x: x + torch.compiler.is_compiling(), backend="eager")))
    assert copy(torch.zeros(1)) == 1


@pytest.mark.parametrize("ones", [np.ones, torch.ones])
@pytest.mark.parametrize(
    ("kernel", "writes"),
    [
        (lambda x, todo: x.T.sum() * todo[0], False),
        (lambda x, todo: x.__imul__(2), True),
        (lambda x, todo: todo.pop(), True),
    ],
)
def test_only_a_kernel_that_writes_is_seen_to(ones, kernel, writes):
    watched = Watched(freeze((ones((3, 4)), [1])), None)
    kernel(*watched.value)
    assert watched.touched() is writes


@dataclass(frozen=True)
class Layer:
    weights: np.ndarray

    def __call__(self):
        return self.weights


def from_globals():
    return [WEIGHTS for _ in range(1)].pop()


def closing_over(weights):
    return lambda: weights


@pytest.mark.parametrize(
    "function",
    [
        from_globals,
        lambda: from_globals(),
        closing_over(WEIGHTS),
        lambda weights=WEIGHTS: weights,
        partial(np.asarray, WEIGHTS),
        Layer(WEIGHTS),
        Layer(WEIGHTS).__call__,
        torch.no_grad()(from_globals),
    ],
)
def test_weights_are_found_wherever_they_are_kept(function):
    assert Widener()(function)().dtype == np.float64
    assert function().dtype == np.float32


def test_only_floats_are_widened_and_nudged():
    values = {"x": np.ones(99, "f2"), "z": torch.ones(2, dtype=torch.cfloat), "at": np.arange(3), "eps": 0.1}
    wide = Widener(np.random.default_rng(0))(values)
    assert set(wide["x"]) == {1 - NUDGE, 1 + NUDGE}
    assert wide["z"].dtype == torch.complex128
    assert (wide["at"] is values["at"], wide["eps"]) == (True, 0.1)
