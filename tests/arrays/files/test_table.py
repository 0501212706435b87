import contextlib
import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
import torch
from onnx import TensorProto, helper, numpy_helper

from trueup import InputError, load

VALUES = np.arange(12, dtype=np.float32).reshape(3, 4)
WRITERS = {
    "a.npy": lambda path: np.save(path, VALUES),
    "b.npz": lambda path: np.savez(path, x=VALUES, label="text"),
    "compressed.npz": lambda path: np.savez_compressed(path, x=VALUES),
    "c.safetensors": lambda path: safetensors.torch.save_file({"x": torch.tensor(VALUES)}, path),
    "d.pt": lambda path: torch.save({"x": torch.tensor(VALUES).bfloat16(), "n": np.ones(1)}, path),
    "e.pb": lambda path: path.write_bytes(numpy_helper.from_array(VALUES).SerializeToString()),
    "typed.pb": lambda path: path.write_bytes(
        helper.make_tensor("", TensorProto.INT64, [2], [-1, 300]).SerializeToString()[:-2]  # less the name
    ),
}


@pytest.fixture(params=WRITERS)
def sample(request, tmp_path):
    WRITERS[request.param](path := tmp_path / request.param)
    return path


def test_a_truncated_file_is_refused(sample, refusal, either_size):
    content = sample.read_bytes()
    for length in range(0, len(content), 1 + len(content) // 100):
        (cut := sample.with_stem(str(length))).write_bytes(content[:length])
        refusal(cut)


def test_a_damaged_file_is_read_or_refused_and_never_crashes(sample, seen, either_size):
    rng = np.random.default_rng(0)
    for trial in range(200):
        content = np.fromfile(sample, np.uint8)
        content[rng.integers(content.size, size=2)] = rng.integers(256, size=2)
        content.tofile(damaged := sample.with_stem(str(trial)))
        with contextlib.suppress(InputError):
            assert isinstance(seen(load(damaged)), dict)


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith(".pb")])
@pytest.mark.parametrize("label", ["x.bin", "x.npy", "x.pt", "x"])
def test_content_outranks_the_suffix(tmp_path, seen, name, label):
    WRITERS[name](tmp_path / name)
    expected = seen(load(tmp_path / name))
    assert seen(load((tmp_path / name).rename(tmp_path / label), dtype="uint8")) == expected


def test_other_content_under_a_formats_suffix(sample, refusal):
    for content in (VALUES.tobytes(), b"<!DOCTYPE html><title>Not found</title>"):
        sample.write_bytes(content)
        refusal(sample)
    sample.write_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in refusal(sample)


def test_a_missing_file(tmp_path, refusal):
    assert "no such file" in refusal(tmp_path / "a.npy")


def test_reading_imports_no_heavy_library(tmp_path):
    for name, write in WRITERS.items():
        write(tmp_path / name)
    program = """
import sys, numpy, trueup
print(len([numpy.asarray(leaf) for leaf in trueup.load(sys.argv[1]).values()]))
print(*{"torch", "onnx", "ml_dtypes", "safetensors", "numba"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True).split() == ["9"]
