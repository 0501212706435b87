import numpy as np
import pytest

from trueup import InputError, load
from trueup.arrays.files import MissingDType


@pytest.fixture
def dump(tmp_path):
    def write(content):
        (tmp_path / "out.bin").write_bytes(content)
        return tmp_path / "out.bin"

    return write


def test_the_shape_is_given_inferred_or_left_to_the_other_side(dump, seen, either_size):
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    path = dump(array.tobytes())
    assert seen(load(path, "fp32", (2, 3))) == seen(load(path, np.float32, [-1, 3])) == seen(array)
    assert not load(path, "fp32", 6).shapeless
    assert load(path, "fp32").shapeless
    assert seen(load(path, "fp32").with_shape((2, 3))) == seen(array)


@pytest.mark.parametrize(
    ("content", "dtype", "shape", "values"),
    [
        (b"\xe1\x03", "int4", (3,), [1, -2, 3]),
        (b"\xe1\x03", "uint4", None, [1, 14, 3, 0]),
        (b"\x80\x3f", "bf16", (), 1),
        (b"\x08\x28", "float6_e2m3", None, [1, -1]),
        (b"\x08\x8a\x20", "float6_e2m3", (4,), [1, -1, 1, 1]),
        (b"\x00\x3c\x00\xc0", "complex32", (1,), [1 - 2j]),
        (b"", "float32", None, []),
    ],
)
def test_encodings(dump, content, dtype, shape, values):
    assert np.asarray(load(dump(content), dtype, shape)).tolist() == values


def test_without_a_dtype_the_error_names_the_file_and_the_cure(dump):
    with pytest.raises(MissingDType, match=r"out\.bin.*--dtype"):
        load(dump(bytes(8)))


def test_a_size_that_contradicts_the_description(dump, refusal):
    assert "has 10 bytes, but float32 [2, 3] takes 24" in refusal(dump(bytes(10)), dtype="f32", shape=(2, 3))
    assert "no whole number of float32" in refusal(dump(bytes(10)), dtype="f32")
    assert "--shape" in refusal(dump(b"\xff" * 3), dtype="float6_e3m2")


@pytest.mark.parametrize("shape", ["2,3", (2.0, 3), (-1, -1), (-2, 3)])
def test_a_bad_shape(dump, shape):
    with pytest.raises(InputError, match="is no shape"):
        load(dump(bytes(6)), "u8", shape)
