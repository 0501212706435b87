"""Every named standard gives the verdict and the metrics of its source, as corrected."""

import base64
import json
from pathlib import Path

import numpy as np
import pytest

import trueup
from trueup.arrays.array import Array, PackedArray
from trueup.arrays.dtypes import dtype_of

CASES = json.loads(Path(__file__).with_name("standard_cases.json").read_text())["cases"]


def decode(stored):
    if stored is None:
        return None
    dtype, shape, data = dtype_of(stored["dtype"]), tuple(stored["shape"]), base64.b64decode(stored["data"])
    flat = np.frombuffer(data, dtype.storage)
    return PackedArray(flat, dtype, shape) if dtype.bits == 4 else Array(flat.reshape(shape), dtype)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case):
    reference, candidate, third = (decode(case.get(side)) for side in ("reference", "candidate", "third"))
    result = trueup.diff(reference, candidate, case["standard"], third=third, **case["options"])
    (output,), expected = result.to_dict()["outputs"], case["expected"]

    assert output["passed"] is result.passed is expected["pass"]
    assert output["reason"] == expected.get("reason", output["reason"])
    assert output["standard"] == expected.get("resolved", case["standard"])
    for name, value in expected["metrics"].items():
        assert output["metrics"][name] == (
            pytest.approx(value, rel=1e-5, abs=0) if isinstance(value, float) else value
        )
