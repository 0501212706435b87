import os
import pickle
import sys
import warnings
import zipfile

import numpy as np
import pytest
import torch

from trueup import load


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.fixture
def without_torch(monkeypatch):
    def loaded(path):
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, "torch", None)
            return load(path)

    return loaded


def checkpoint():
    grid = torch.arange(24.0).reshape(4, 6)
    annotated = torch.ones(2)
    annotated.role = "bias"
    types = [torch.bfloat16, torch.float8_e4m3fn, torch.uint16, torch.bool, torch.complex128, torch.int64]
    return {
        "model": torch.nn.BatchNorm1d(2).state_dict(),
        "views": (grid, grid.T, grid[1:3, ::2], grid[2, 3], grid[:1].expand(3, 6), grid[4:]),
        "types": [grid.to(dtype) for dtype in types],
        "fp4": grid.byte().view(torch.float4_e2m1fn_x2),
        "parameter": torch.nn.Parameter(grid),
        "annotated": annotated,
        "returned": grid.max(0),
        "plain": {
            "epoch": 3,
            "name": "run",
            "none": None,
            "rates": [0.1, 0.2],
            "size": grid.shape,
            7: b"\xff",
        },
        "numpy": [np.float32(2), np.asfortranarray(np.arange(6).reshape(2, 3)), np.zeros(0)],
    }


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_checkpoint_is_read_without_torch(tmp_path, seen, without_torch, either_size, protocol):
    torch.save(content := checkpoint(), tmp_path / "a.pt", pickle_protocol=protocol)
    assert seen(without_torch(tmp_path / "a.pt")) == seen(content)


def test_one_tensor_is_an_array(tmp_path):
    torch.save(torch.ones(2, 3), tmp_path / "a.pt")
    assert load(tmp_path / "a.pt").shape == (2, 3)


def test_torchs_own_small_objects_become_text(tmp_path, without_torch):
    torch.save([torch.float16, torch.device("cuda", 1), torch.__version__], tmp_path / "a.pt")
    assert without_torch(tmp_path / "a.pt") == ["torch.float16", "cuda:1", str(torch.__version__)]


def test_sets_and_huge_integers_become_text_but_tensors_never_do(tmp_path, refusal):
    torch.save([{2, 1}, 2**64], tmp_path / "a.pt")
    assert load(tmp_path / "a.pt") == ["['1', '2']", "0x10000000000000000"]
    torch.save({torch.ones(1)}, tmp_path / "b.pt")
    assert "cannot be compared" in refusal(tmp_path / "b.pt")


def rewritten(source, target, change, **options):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", **options) as new:
        for name in old.namelist():
            new.writestr(name, change(name.partition("/")[2], old.read(name)))
    return target


def test_a_compressed_big_endian_gpu_checkpoint(tmp_path, seen, without_torch):
    torch.save(tensor := torch.arange(4.0), tmp_path / "a.pt")
    changed = {"byteorder": b"big", "data/0": tensor.numpy().astype(">f4").tobytes()}
    path = rewritten(
        tmp_path / "a.pt",
        tmp_path / "b.pt",
        lambda name, data: changed.get(name, data.replace(b"\3\0\0\0cpu", b"\6\0\0\0cuda:0")),
        compression=zipfile.ZIP_DEFLATED,
    )
    assert seen(without_torch(path)) == seen(tensor)


@pytest.mark.parametrize("kept", [0, 12])
def test_a_tensor_cannot_reach_past_its_storage(tmp_path, refusal, kept):
    torch.save(torch.arange(4.0), tmp_path / "a.pt")
    path = rewritten(
        tmp_path / "a.pt", tmp_path / "b.pt", lambda name, data: data[:kept] if name == "data/0" else data
    )
    assert "too little data" in refusal(path)


@pytest.mark.parametrize(
    ("make", "zipped"),
    [
        (lambda: torch.eye(3).to_sparse(), True),
        (lambda: torch.quantize_per_tensor(torch.tensor([1.5]), 0.5, 3, torch.qint8), True),
        (lambda: torch.tensor([1j]).conj(), True),
        (lambda: torch.eye(3), False),
    ],
)
def test_special_tensors_and_the_old_format_go_through_torch(tmp_path, seen, without_torch, make, zipped):
    with warnings.catch_warnings(action="ignore"):
        torch.save(content := {"w": make()}, tmp_path / "a.pt", _use_new_zipfile_serialization=zipped)
    assert seen(load(tmp_path / "a.pt")) == seen(content)
    with pytest.raises(ValueError, match=r"pip install 'trueup\[torch\]'"):
        without_torch(tmp_path / "a.pt")


@pytest.mark.parametrize(
    "write",
    [
        lambda code, path: torch.save({"w": torch.ones(1), "x": code}, path),
        lambda code, path: torch.save([torch.eye(2).to_sparse(), code], path),
        lambda code, path: torch.save(np.array([code]), path),
        lambda code, path: torch.save(code, path, _use_new_zipfile_serialization=False),
        lambda code, path: path.write_bytes(pickle.dumps(code)),
    ],
)
def test_code_is_never_run(tmp_path, refusal, write):
    write(MakesAFolder(tmp_path / "ran"), tmp_path / "a.pt")
    refusal(tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()


def test_a_whole_module_is_refused_with_the_cure(tmp_path, refusal):
    torch.save(torch.nn.Linear(2, 2), tmp_path / "a.pt")
    assert "state_dict()" in refusal(tmp_path / "a.pt")
