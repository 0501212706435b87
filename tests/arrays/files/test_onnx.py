import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from trueup import load
from trueup.arrays.files import onnx as reader

TYPES = [name for name in TensorProto.DataType.keys() if name not in ("UNDEFINED", "STRING", "INT2", "UINT2")]  # noqa: SIM118


def saved(path, message):
    path.write_bytes(message.SerializeToString())
    return path


def external(path, location, **where):
    tensor = TensorProto(data_type=TensorProto.FLOAT, dims=[2], data_location=TensorProto.EXTERNAL)
    for key, value in {"location": location, **where}.items():
        tensor.external_data.add(key=key, value=str(value))
    return saved(path, tensor)


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("shape", [(), (0,), (3, 5)])
def test_raw_and_typed_fields_read_as_onnx_reads_them(tmp_path, seen, name, shape):
    code = getattr(TensorProto, name)
    values = (
        (np.arange(np.prod(shape, dtype=int)) - 7)
        .reshape(shape)
        .astype(helper.tensor_dtype_to_np_dtype(code))
    )
    for tensor in (numpy_helper.from_array(values, "y"), helper.make_tensor("y", code, shape, values)):
        assert seen(load(saved(tmp_path / "y.pb", tensor))) == seen(numpy_helper.to_array(tensor))


def test_integers_of_every_length_across_chunks(tmp_path, monkeypatch, either_size):
    monkeypatch.setattr(reader, "CHUNK", 16)
    values = [sign * (2**bits - 1) for bits in range(64) for sign in (1, -1)]
    path = saved(tmp_path / "y.pb", helper.make_tensor("y", TensorProto.INT64, [128], values))
    assert np.asarray(load(path)).tolist() == values


def test_a_sequence_of_tensors(tmp_path, seen):
    arrays = [np.ones(2, np.float32), np.zeros((1, 3), np.float32)]
    assert seen(load(saved(tmp_path / "y.pb", numpy_helper.from_list(arrays, "y")))) == seen(arrays)


def test_external_data_belongs_to_its_tensor(tmp_path, seen, either_size):
    np.arange(4, dtype=np.float32).tofile(tmp_path / "weights.bin")
    external(tmp_path / "y.pb", "weights.bin", offset=4, length=8)
    assert seen(load(tmp_path)) == seen({"y": np.float32([1, 2])})


def test_external_data_stays_within_the_folder(tmp_path, refusal):
    (folder := tmp_path / "inside").mkdir()
    (outside := tmp_path / "outside.bin").write_bytes(bytes(8))
    (folder / "link.bin").symlink_to(outside)
    for location in ("../outside.bin", outside, "link.bin"):
        assert "outside its folder" in refusal(external(folder / "y.pb", location))
    assert "missing" in refusal(external(folder / "y.pb", "absent.bin"))


def test_a_model_is_not_a_tensor(tmp_path, refusal):
    onnx.save(helper.make_model(helper.make_graph([], "g", [], [])), tmp_path / "m.pb")
    assert "not an ONNX tensor" in refusal(tmp_path / "m.pb")
