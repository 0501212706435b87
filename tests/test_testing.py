import inspect
import math
from collections import OrderedDict, deque

import ml_dtypes
import numpy as np
import pytest
import torch

from trueup.testing import assert_close

X = torch.linspace(1, 2, 12).reshape(3, 4)
NAN = torch.tensor([1, math.nan])
LOOSE = {"rtol": 0, "atol": 0.1}


def outcome(check, actual, expected, options):
    try:
        return check(actual, expected, **options)
    except (AssertionError, TypeError, ValueError) as error:
        return next(kind for kind in (AssertionError, TypeError, ValueError) if isinstance(error, kind))


@pytest.mark.parametrize(
    ("actual", "expected", "options"),
    [
        (X, X.clone(), {}),
        (X + 0.01, X, {}),
        (X + 0.05, X, LOOSE),
        (X + 0.2, X, LOOSE),
        (X, X * 2, {"rtol": 0.6, "atol": 0}),
        (X * 2, X, {"rtol": 0.6, "atol": 0}),
        (X, X, {"rtol": 0.1}),
        (X, X, {"atol": 0.1}),
        (X, X.T, {}),
        (X[:0], X[:0], {}),
        *((NAN, NAN, {"equal_nan": flag} | limits) for flag in (True, False) for limits in ({}, LOOSE)),
        (NAN, NAN, {}),
        (NAN, NAN, LOOSE),
        (X, X.double(), {}),
        (X, X.double(), LOOSE),
        *(
            (a, b, {"check_dtype": False})
            for a, b in ((X, X.double()), (X.double(), X), (X.int(), X.floor()))
        ),
        (X.half(), X, LOOSE | {"check_dtype": False}),
        (X.to_sparse(), X, {}),
        (X.to_sparse(), X, {"check_layout": False}),
        (X.T.contiguous().T, X, {}),
        (X.T.contiguous().T, X, {"check_stride": True}),
        (np.asfortranarray(X.numpy()), X.numpy(), {"check_stride": True}),
        (torch.nn.Parameter(X), X, {}),
        (torch.nn.Parameter(X), X, {"allow_subclasses": False}),
        ([X, (X, None)], deque([X, [X, None]]), {}),
        ([X, X], [X], {}),
        ({"a": X, "b": X}, OrderedDict(b=X, a=X), {}),
        ({"a": X}, {"b": X}, {}),
        ([1.0, 2.0], (1.0, 2.0), {}),
        ([1.0, 2.0], (1.0, 2.5), {}),
        ([1.0, np.float32(2)], [1.0, 2.0], {}),
        ([1, 2.0], [1, 2], {"check_dtype": False}),
        (1, 1.0, {}),
        (1, 1.0, {"check_dtype": False}),
        (0.1 + 0.2, 0.3, {}),
        (0.31, 0.3, {}),
        (torch.tensor(0.7).item(), 0.7, {}),
        ((X / 3 * 3).tolist(), X.tolist(), {}),
        (0.500001, 0.5, {}),
        (1_000_001.0, 1_000_000.0, {}),
        (np.int32(3), 3, {}),
        (np.float32(0.1), 0.1, {}),
        (np.float32(0.1), 0.1, {"rtol": 0, "atol": 0}),
        (np.float32("inf"), 1e300, {}),
        (True, np.bool_(True), {}),
        (None, None, {}),
    ],
)
def test_the_outcome_is_torchs(actual, expected, options):
    theirs = outcome(torch.testing.assert_close, actual, expected, options)
    assert outcome(assert_close, actual, expected, options) is theirs


def test_every_keyword_of_torchs_is_taken():
    theirs = inspect.signature(torch.testing.assert_close).parameters
    assert list(theirs) == list(inspect.signature(assert_close).parameters)[: len(theirs)]


def test_the_default_follows_the_data_where_fixed_tolerances_mislead():
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, 256, 256), np.float32) * 10
    expected, reordered = a @ b, a[:, ::-1].copy() @ b[::-1].copy()
    assert_close(reordered, expected)
    assert outcome(torch.testing.assert_close, reordered, expected, {}) is AssertionError
    tiny = expected * 1e-12
    torch.testing.assert_close(tiny * 0, tiny)
    assert outcome(assert_close, tiny * 0, tiny, {}) is AssertionError


def test_msg_replaces_or_wraps_the_report():
    with pytest.raises(AssertionError, match=r"^layer 3$"):
        assert_close(X + 1, X, msg="layer 3")
    with pytest.raises(AssertionError, match=r"(?s)^layer 3: .*logits"):
        assert_close({"logits": X + 1}, {"logits": X}, msg=lambda report: f"layer 3: {report}")


def test_devices_must_agree():
    class Elsewhere(torch.Tensor):
        device = torch.device("cuda:0")

    with pytest.raises(AssertionError, match="device is cuda:0, but cpu was expected"):
        assert_close(X.as_subclass(Elsewhere), X)
    assert_close(X.as_subclass(Elsewhere), X, check_device=False)


def test_strings_are_values_and_never_paths(tmp_path):
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", X)
    assert_close("no such file", "no such file")
    with pytest.raises(AssertionError):
        assert_close(str(tmp_path / "a.npy"), str(tmp_path / "b.npy"))


def test_libraries_may_be_mixed():
    assert_close(X.bfloat16(), X.numpy().astype(ml_dtypes.bfloat16))


@pytest.mark.parametrize("wrapped", [[X], {"a": X}])
def test_an_array_is_not_a_container_of_one(wrapped):
    with pytest.raises(AssertionError, match="structures differ"):
        assert_close(wrapped, X)


def test_nothing_to_compare_is_no_pass():
    with pytest.raises(AssertionError):
        assert_close([], [])


def test_precision_precise_and_standard_reach_the_engine():
    rounded = X.bfloat16().float()
    assert outcome(assert_close, rounded, X, {}) is AssertionError
    assert_close(rounded, X, precision="bfloat16")
    assert_close((X,), (rounded,), precise=(X.double(),))
    assert_close(X * 2, X, standard="cosine")
