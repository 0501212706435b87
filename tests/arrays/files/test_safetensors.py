import json

import numpy as np
import pytest
import safetensors.torch
import torch

from trueup import load
from trueup.arrays.array import Array, PackedArray
from trueup.arrays.dtypes import DTYPES
from trueup.arrays.files import save

TYPES = [
    *(torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.complex64, torch.bool),
    *(
        torch.int8,
        torch.int16,
        torch.int32,
        torch.int64,
        torch.uint8,
        torch.uint16,
        torch.uint32,
        torch.uint64,
    ),
    *(
        torch.float8_e4m3fn,
        torch.float8_e5m2,
        torch.float8_e4m3fnuz,
        torch.float8_e5m2fnuz,
        torch.float8_e8m0fnu,
    ),
]


def write(path, header, data):
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)
    return path


def entry(dtype, shape, begin, end):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


def test_every_type_that_the_library_writes(tmp_path, seen, either_size):
    tensors = {str(dtype): torch.arange(6).reshape(2, 3).to(dtype) for dtype in TYPES}
    tensors |= {"scalar": torch.tensor(1.5), "empty": torch.ones(0, 2)}
    tensors["fp4"] = torch.arange(6, dtype=torch.uint8).reshape(2, 3).view(torch.float4_e2m1fn_x2)
    safetensors.torch.save_file(tensors, tmp_path / "a.safetensors", {"format": "pt"})
    assert seen(load(tmp_path / "a.safetensors", dtype="int8")) == seen(tensors)


def test_float6_is_packed_from_the_low_bits(tmp_path, either_size):
    path = write(tmp_path / "a.safetensors", {"w": entry("F6_E3M2", [2, 2], 0, 3)}, b"\x0c\x0b\x7d")
    assert np.asarray(load(path)["w"]).tolist() == [[1, -1], [2, 28]]


def test_tensors_share_one_mapping_and_come_in_natural_order(tmp_path):
    save(tmp_path / "a.safetensors", {f"layer{n}": np.ones(1024) for n in reversed(range(300))})
    tensors = load(tmp_path / "a.safetensors")
    assert list(tensors) == [f"layer{n}" for n in range(300)]
    assert len({id(tensor.data.base) for tensor in tensors.values()}) == 1


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"w": entry("F32", [3], 0, 8)}, "tensor 'w': float32 [3] takes 12 bytes"),
        ({"w": entry("F32", [2**40], 0, 2**42)}, "truncated"),
        ({"w": entry("F32", [-1, -2], 0, 8)}, "no possible shape"),
        ({"w": entry("F32", [1], 0, 4)}, "damaged"),
        ({"w": entry("F32", [2], 0, 8), "v": entry("F32", [1], 4, 8)}, "overlap"),
        ({"w": entry("F13", [2], 0, 8)}, "unknown dtype 'F13'"),
        ({"w": {"dtype": "F32"}}, "damaged header"),
    ],
)
def test_a_header_that_lies(tmp_path, refusal, header, message):
    assert message in refusal(write(tmp_path / "a.safetensors", header, bytes(8)))


@pytest.mark.parametrize("shape", [(), (0, 2), (3, 5)])
def test_save_keeps_every_type_and_bit(tmp_path, shape):
    rng = np.random.default_rng(0)
    arrays = {}
    for name, dtype in DTYPES.items():
        codes = rng.integers(0, 2 ** min(dtype.bits, 8), (*shape, dtype.storage.itemsize), np.uint8)
        arrays[name] = Array(codes.view(dtype.storage).reshape(shape).T, dtype)
    arrays["packed"] = PackedArray(np.array([0xE1, 3], np.uint8), DTYPES["int4"], (3,))
    save(tmp_path / "a.safetensors", arrays)
    loaded = load(tmp_path / "a.safetensors")
    for name, array in arrays.items():
        assert (loaded[name].dtype, loaded[name].shape) == (array.dtype, array.shape)
        assert loaded[name].stored().tobytes() == array.stored().tobytes()
    with safetensors.safe_open(tmp_path / "a.safetensors", "pt") as theirs:
        assert set(theirs.keys()) == set(arrays)


def test_the_library_reads_what_save_writes(tmp_path, seen):
    values = {"x": torch.arange(6.0).bfloat16().reshape(2, 3).T, "big": np.arange(3, dtype=">i4"), "n": 3}
    save(tmp_path / "a.safetensors", values)
    assert seen(safetensors.torch.load_file(tmp_path / "a.safetensors")) == seen(values)


def test_saving_over_a_mapped_file_leaves_its_arrays_intact(tmp_path, either_size):
    save(path := tmp_path / "a.safetensors", {"x": np.arange(4)})
    before = load(path)
    save(path, {"x": np.zeros(1), "old": before["x"]})
    assert np.asarray(before["x"]).tolist() == np.asarray(load(path)["old"]).tolist() == [0, 1, 2, 3]
    assert list(tmp_path.iterdir()) == [path]
