import array
import subprocess
import sys
import warnings

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse
import torch

from trueup import InputError
from trueup.arrays.adopt import as_array


class OnlyDLPack:
    def __init__(self, value):
        self.__dlpack__, self.__dlpack_device__ = value.__dlpack__, value.__dlpack_device__


def seen(value):
    adopted = as_array(value)
    return adopted.dtype.name, np.asarray(adopted).tolist()


def quietly(make):
    with warnings.catch_warnings(action="ignore"):  # torch calls several of its tensor kinds experimental
        return make()


@pytest.mark.parametrize(
    ("make", "dtype", "values"),
    [
        (lambda: np.array([1, 2], ">f4"), "float32", [1, 2]),
        (lambda: np.array([[1, 2]], ml_dtypes.bfloat16).T, "bfloat16", [[1], [2]]),
        (lambda: np.array([-8, 7], ml_dtypes.int4), "int4", [-8, 7]),
        (lambda: ml_dtypes.float8_e5m2(1.5), "float8_e5m2", 1.5),
        (lambda: True, "bool", True),
        (lambda: array.array("f", [1, 2]), "float32", [1, 2]),
        (lambda: scipy.sparse.eye_array(2), "float64", [[1, 0], [0, 1]]),
        (lambda: torch.nn.Parameter(torch.ones(2, dtype=torch.bfloat16)), "bfloat16", [1, 1]),
        (lambda: torch.tensor(3.0).bfloat16().expand(2), "bfloat16", [3, 3]),
        (lambda: torch.ones(0, 2).to(torch.float8_e4m3fn), "float8_e4m3fn", []),
        (lambda: torch.tensor([1j]).conj(), "complex64", [-1j]),
        (lambda: torch.tensor([1j]).conj().imag, "float32", [-1]),
        (lambda: torch.tensor([1j]).to(torch.complex32).conj(), "complex32", [-1j]),
        (lambda: torch.eye(2).bfloat16().to_sparse(), "bfloat16", [[1, 0], [0, 1]]),
        (lambda: torch.eye(2).to_sparse_csr(), "float32", [[1, 0], [0, 1]]),
        (lambda: torch.quantize_per_tensor(torch.tensor([1.5]), 0.5, 3, torch.qint8), "float32", [1.5]),
        (lambda: torch.tensor([[0xF1]]).byte().view(torch.float4_e2m1fn_x2), "float4_e2m1", [[0.5, -6]]),
        (lambda: OnlyDLPack(np.array([1, 2], np.int16)), "int16", [1, 2]),
        (lambda: OnlyDLPack(torch.tensor([1.5]).bfloat16()), "bfloat16", [1.5]),
    ],
)
def test_values_and_type_survive(make, dtype, values):
    assert seen(quietly(make)) == (dtype, values)


def test_dense_arrays_are_not_copied():
    tensor, values = torch.ones(4, 4, dtype=torch.bfloat16).T, np.ones(4, ml_dtypes.bfloat16)
    assert as_array(tensor).data.ctypes.data == tensor.data_ptr()
    assert np.shares_memory(as_array(values).data, values)


def test_an_array_on_a_device_is_fetched_the_way_its_library_offers():
    class LikeJax:
        __cuda_array_interface__ = None

        def __array__(self, dtype=None, copy=None):
            return np.ones(1)

    class LikeCupy(LikeJax):
        def get(self):
            return np.zeros(1)

    assert (seen(LikeJax()), seen(LikeCupy())) == (("float64", [1]), ("float64", [0]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: np.ma.array([1]), "masked"),
        (lambda: np.zeros(2, "V2"), "bfloat16 or fp8"),
        (lambda: np.array(["a"]), "dtype <U1"),
        (lambda: {1}, "cannot compare a set"),
        (lambda: torch.ones(2, device="meta"), "meta device"),
        (lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]), "unbind"),
        (lambda: torch.ones(2).byte().view(torch.bits8), "torch.bits8"),
        (lambda: torch.nn.UninitializedParameter(), "uninitialized"),
        (lambda: OnlyDLPack(torch.ones(1, requires_grad=True)), "require gradient"),
    ],
)
def test_what_holds_no_values_is_refused_with_the_cause(make, message):
    with pytest.raises(InputError, match=message):
        as_array(quietly(make))


def test_jax_arrays():
    # In a process of its own: once JAX has started its threads, it warns at every fork.
    program = """
import jax.numpy as jnp, numpy as np
from trueup.arrays.adopt import as_array
for name in "float32", "bfloat16", "float8_e4m3fn", "int4", "bool":
    adopted = as_array(jnp.asarray(np.array([[1, 0]]).astype(getattr(jnp, name))))
    assert (adopted.dtype.name, np.asarray(adopted).tolist()) == (name, [[1, 0]])
"""
    subprocess.run([sys.executable, "-c", program], check=True)
