import zipfile

import ml_dtypes
import numpy as np
import pytest

from trueup import load
from trueup.arrays.files import MissingDType

GRID = np.arange(24).reshape(2, 3, 4)
ARRAYS = {
    **{
        code: GRID.astype(code)
        for code in ("f2", "f4", "f8", "c8", "c16", "i1", "u2", "i8", "?", ">f4", ">i2")
    },
    "fortran": np.asfortranarray(GRID),
    "scalar": np.array(2.5),
    "empty": np.zeros((0, 3)),
    "e5m2": GRID.astype(ml_dtypes.float8_e5m2),
}


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy(tmp_path, seen, either_size, version):
    for position, array in enumerate(ARRAYS.values()):
        with open(path := tmp_path / f"{position}.npy", "wb") as stream:
            np.lib.format.write_array(stream, array, version)
        assert seen(load(path)) == seen(array)


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_npz(tmp_path, seen, either_size, write):
    write(tmp_path / "a.npz", **ARRAYS, label="relu", labels=["a", "b"])
    content = load(tmp_path / "a.npz")
    assert seen(content) == seen(ARRAYS | {"label": "relu", "labels": "['a', 'b']"})
    assert np.asarray(content["scalar"]) == 2.5


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float4_e2m1fn", "float6_e2m3fn", "int4"])
def test_types_that_numpy_saves_as_void_need_a_dtype(tmp_path, seen, refusal, name):
    array = np.array([[1, -2, 3]]).astype(getattr(ml_dtypes, name))
    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "a.npz", y=array, exact=np.float16(1))
    assert seen(load(tmp_path / "a.npy", name)) == seen(array)
    assert seen(load(tmp_path / "a.npz", name)) == seen({"y": array, "exact": np.float16(1)})
    assert "cannot be float32" in refusal(tmp_path / "a.npy", dtype="float32")
    with pytest.raises(MissingDType, match=r"a\.npz: entry 'y'.*--dtype"):
        load(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("stored", "stated", "alone", "among_others"),
    [
        ("uint16", "bfloat16", "bfloat16", "bfloat16"),
        ("int16", "bfloat16", "bfloat16", "int16"),
        ("uint8", "float8_e5m2", "float8_e5m2", "uint8"),
        ("float32", "bfloat16", "float32", "float32"),
        ("float16", "bfloat16", "float16", "float16"),
        ("int32", "float32", "int32", "int32"),
        ("int8", "int4", "int8", "int8"),
    ],
)
def test_only_integers_that_carry_a_small_float_are_reinterpreted(
    tmp_path, stored, stated, alone, among_others
):
    np.save(tmp_path / "a.npy", np.ones(4, stored))
    array = load(tmp_path / "a.npy", stated, shape=(2, 2))
    assert (array.dtype.name, array.shape) == (alone, (4,))
    assert load(tmp_path, stated)["a"].open().dtype.name == among_others


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{}]), "pickled"),
        (np.zeros(1, [("a", "f4")]), "records"),
        (np.zeros(1, "M8[s]"), "cannot compare"),
    ],
)
def test_what_is_not_numbers_is_refused(tmp_path, refusal, array, message):
    np.save(tmp_path / "a.npy", array)
    assert message in refusal(tmp_path / "a.npy")


def test_a_second_array_appended_to_an_npy_is_not_ignored(tmp_path, refusal):
    with open(tmp_path / "a.npy", "wb") as stream:
        np.save(stream, GRID)
        np.save(stream, GRID)
    assert "takes 192 bytes, but there are 512" in refusal(tmp_path / "a.npy")


def test_a_repeated_entry_is_refused(tmp_path, refusal):
    np.savez(tmp_path / "a.npz", x=GRID)
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("x.npy", archive.read("x.npy"))
    assert "same name" in refusal(tmp_path / "a.npz")
