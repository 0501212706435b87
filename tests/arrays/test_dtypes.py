import json
import math
import pickle
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from trueup import InputError
from trueup.arrays.dtypes import DTYPES, dtype_of

TABLES = json.loads((Path(__file__).parent / "standard_cases.json").read_text())["decode_tables"]
ML_FLOATS = [np.float16] + [
    getattr(ml_dtypes, name)
    for name in (
        *("bfloat16", "float4_e2m1fn", "float6_e2m3fn", "float6_e3m2fn", "float8_e3m4", "float8_e4m3"),
        *("float8_e4m3b11fnuz", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"),
        "float8_e8m0fnu",
    )
]
TORCH_FLOATS = [
    *(torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e4m3fnuz),
    *(torch.float8_e5m2, torch.float8_e5m2fnuz, torch.float8_e8m0fnu),
]


def every_code(dtype):
    return np.arange(2**dtype.bits, dtype=f"u{dtype.storage.itemsize}")


def assert_decodes_to(dtype, expected):
    for decoded in (dtype.table[: len(expected)], dtype.values(every_code(dtype).view(dtype.storage))):
        assert_array_equal(decoded, expected)
        numbers = ~np.isnan(expected)
        assert_array_equal(np.signbit(decoded[numbers]), np.signbit(expected[numbers]))


def with_neighbours(values):
    values = np.asarray(values, np.float32)
    return np.concatenate([values, *(np.nextafter(values, np.float32(end)) for end in (-np.inf, np.inf))])


@pytest.mark.parametrize("theirs", [*ML_FLOATS, ml_dtypes.int4, ml_dtypes.uint4])
def test_every_bit_pattern_means_what_it_does_in_ml_dtypes(theirs):
    dtype = dtype_of(theirs)
    assert_decodes_to(dtype, every_code(dtype).view(theirs).astype(np.float32))


@pytest.mark.parametrize("theirs", TORCH_FLOATS, ids=str)
def test_every_bit_pattern_means_what_it_does_in_torch(theirs):
    dtype = dtype_of(theirs)
    assert_decodes_to(dtype, torch.from_numpy(every_code(dtype)).view(theirs).float().numpy())


@pytest.mark.parametrize("name", TABLES)
def test_every_bit_pattern_matches_the_standards_tables(name):
    dtype = dtype_of(name)
    assert_array_equal(dtype.values(every_code(dtype)), [float(value) for value in TABLES[name]])


@pytest.mark.parametrize("theirs", ML_FLOATS)
def test_limits_match_finfo(theirs):
    dtype, limits = dtype_of(theirs), ml_dtypes.finfo(theirs)
    assert (dtype.bits, dtype.eps, dtype.largest) == (limits.bits, float(limits.eps), float(limits.max))
    assert dtype.smallest_normal == float(limits.smallest_normal)


@pytest.mark.parametrize("theirs", ML_FLOATS)
def test_rounding_matches_ml_dtypes_at_and_around_every_value_and_tie(theirs):
    dtype = dtype_of(theirs)
    ladder = dtype.ladder.astype(np.float64)
    if dtype.name == "float8_e8m0":
        ladder = ladder[2:]  # ml_dtypes rounds every float32 subnormal up
    probes = with_neighbours(np.concatenate([ladder, (ladder[1:] + ladder[:-1]) / 2]))
    rounded, expected = dtype.rounded(probes), probes.astype(theirs).astype(np.float64)
    assert_array_equal(rounded, expected)
    if "fnuz" not in dtype.name:
        assert_array_equal(np.signbit(rounded), np.signbit(expected))


@pytest.mark.parametrize("theirs", ML_FLOATS)
def test_overflow_is_where_rounding_first_gives_infinity(theirs):
    dtype = dtype_of(theirs)
    if np.isinf(dtype.table).any():
        probes = with_neighbours([dtype.overflow, -dtype.overflow])
        with np.errstate(over="ignore"):
            expected = probes.astype(theirs).astype(np.float64)
        assert_array_equal(np.isinf(expected), np.abs(probes) >= dtype.overflow)
        assert_array_equal(dtype.rounded(probes), expected)
    else:
        assert dtype.overflow == math.inf
        assert dtype.rounded(np.array([dtype.largest * 3])) == dtype.largest


def test_float32_overflows_half_a_step_past_its_largest():
    float32 = DTYPES["float32"]
    probes = np.array([np.nextafter(float32.overflow, 0), float32.overflow])
    assert float32.rounded(probes).tolist() == [float32.largest, math.inf]


def test_hifloat8_overflows_half_way_to_the_code_that_infinity_takes():
    assert DTYPES["hifloat8"].rounded(np.array([40959, 40960])).tolist() == [32768, math.inf]


@pytest.mark.parametrize("dtype", [d for d in DTYPES.values() if d.kind == "float" and d.bits <= 16], ids=str)
def test_rounding_keeps_every_value_of_the_type(dtype):
    assert_array_equal(dtype.rounded(dtype.table), dtype.table)


def test_complex32_is_two_float16_with_the_real_part_first():
    stored = np.array([1, -2, 0.5, np.inf], np.float16).view(np.uint32)
    assert DTYPES["complex32"].values(stored).tolist() == [1 - 2j, complex(0.5, math.inf)]


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        *(("FP32", "float32"), ("f16", "float16"), ("double", "float64"), ("BF16", "bfloat16")),
        *(("fp8_e4m3fn", "float8_e4m3fn"), ("f4_e2m1fn", "float4_e2m1"), ("hif8", "hifloat8")),
        *(("s4", "int4"), ("u16", "uint16"), ("c32", "complex32"), (np.dtype(">f4"), "float32")),
    ],
)
def test_short_names(name, meaning):
    assert dtype_of(name) is DTYPES[meaning]


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(InputError, match="did you mean 'bfloat16'"):
        dtype_of("bflaot16")


def test_a_type_is_the_same_object_in_another_process():
    assert all(pickle.loads(pickle.dumps(dtype)) is dtype for dtype in DTYPES.values())
