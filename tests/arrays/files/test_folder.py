import json
import resource

import numpy as np
import pytest
import safetensors.torch
import torch

from trueup import diff, load

WEIGHTS = {f"layers.{n}.weight": torch.full((2,), float(n)) for n in (1, 2, 10)}


def shard(folder, parts, *, pattern="model-{:05}-of-{:05}.safetensors", index="model.safetensors.index.json"):
    folder.mkdir(parents=True, exist_ok=True)
    homes = {name: pattern.format(n % parts + 1, parts) for n, name in enumerate(WEIGHTS)}
    for home in set(homes.values()):
        write = torch.save if home.endswith(".bin") else safetensors.torch.save_file
        write({name: WEIGHTS[name] for name in homes if homes[name] == home}, folder / home)
    if index:
        (folder / index).write_text(json.dumps({"metadata": {}, "weight_map": homes}))
    return folder


def test_names_are_relative_paths_without_suffix_in_natural_order(tmp_path):
    (tmp_path / "sub").mkdir()
    np.save(tmp_path / "layer10.npy", 1)
    np.save(tmp_path / "sub" / "conv.weight.npy", 1)
    np.savez(tmp_path / "layer3.npz", k=1, v=2)
    torch.save(torch.ones(1), tmp_path / "layer2.PT")
    (tmp_path / "layer1.bin").write_bytes(bytes(4))
    folder = load(tmp_path, "float32")
    assert list(folder) == ["layer1", "layer2", "layer3/k", "layer3/v", "layer10", "sub/conv.weight"]
    assert folder["layer1"].open().shapeless


@pytest.mark.parametrize(
    "options",
    [
        {"parts": 2},
        {"parts": 3, "index": None},
        {"parts": 1, "pattern": "model.safetensors", "index": None},
        {"parts": 2, "pattern": "shard_{}.safetensors", "index": None},
        {"parts": 2, "pattern": "any name {}.safetensors"},
        {"parts": 2, "pattern": "pytorch_model-{}-of-{}.bin", "index": "pytorch_model.bin.index.json"},
    ],
)
def test_a_checkpoint_has_the_same_names_however_it_is_sharded(tmp_path, seen, either_size, options):
    content = load(shard(tmp_path, **options))
    assert seen(content) == seen(WEIGHTS)
    assert list(content) == list(WEIGHTS)


def test_an_index_opens_its_shards(tmp_path, seen):
    assert seen(load(shard(tmp_path, 2) / "model.safetensors.index.json")) == seen(WEIGHTS)


def test_an_index_that_its_shards_contradict(tmp_path, refusal):
    last = shard(tmp_path, 2) / "model-00002-of-00002.safetensors"
    safetensors.torch.save_file({"other": torch.ones(1)}, last)
    assert "'layers.2.weight'" in refusal(tmp_path)
    safetensors.torch.save_file(WEIGHTS, last)
    assert "in another shard" in refusal(tmp_path)
    last.unlink()
    assert f"{last.name}', which is missing" in refusal(tmp_path)


def test_files_that_would_share_a_name_are_all_kept(tmp_path):
    np.save(tmp_path / "a.npy", 1)
    torch.save(torch.ones(1), tmp_path / "a.pt")
    for epoch in (1, 2):
        torch.save({"w": torch.ones(1)}, tmp_path / f"model_{epoch}.pt")
    assert list(load(tmp_path)) == ["a.npy", "a.pt", "model_1/w", "model_2/w"]


def test_a_checkpoint_keeps_its_prefix_where_a_file_has_a_tensors_name(tmp_path):
    np.save(tmp_path / "w.npy", 1)
    np.savez(tmp_path / "weights.npz", w=1)
    assert list(load(tmp_path)) == ["w", "weights/w"]


def test_an_index_cannot_be_its_own_shard(tmp_path, refusal):
    (tmp_path / "index.json").write_text('{"weight_map": {"w": "index.json"}}')
    assert "is an index" in refusal(tmp_path / "index.json")


def test_diff_matches_folders_across_formats_and_names_what_it_left_out(tmp_path):
    for side in "ab":
        (tmp_path / side).mkdir()
    values = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.save(tmp_path / "a" / "x.npy", values)
    values.tofile(tmp_path / "b" / "x.bin")
    (tmp_path / "b" / "README").write_text("dumped on the device")
    result = diff(tmp_path / "a", load(tmp_path / "b", "float32"))
    assert result.passed
    assert "README" in str(result)


def test_bystanders_are_left_out_and_listed(tmp_path):
    bystanders = {
        ".DS_Store": b"\0\0\0\1Bud1",
        "._a.npy": b"\0\5\x16\7",
        "README": "Résumé of the run".encode("cp1252"),
        "config.json": b'{"layers": 2}',
        "notes.txt": "from Windows".encode("utf-16"),
        "plot.png": b"\x89PNG\0",
        "shape.txt": b"4 8\n",
        "training_args.bin": b"PK",
    }
    for name, content in bystanders.items():
        (tmp_path / name).write_bytes(content)
    np.save(tmp_path / "a.npy", 1)
    np.save(tmp_path / ".0.npy", 1)
    (tmp_path / "loop").symlink_to(tmp_path)
    folder = load(tmp_path)
    assert (list(folder), set(folder.left_out)) == ([".0", "a"], set(bystanders))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("out.bin", b"abcd", "--dtype"),
        ("out.f32", np.float32([1, 2]).tobytes(), "--dtype"),
        ("out.h5", b"\x89HDF\r\n\x1a\n\0", "HDF5"),
        ("out.pkl", b"\x80\4\0", "does not read .pkl"),
        ("out.csv", b"0.5,-1e-3,nan\n" * 9, "does not read .csv"),
        ("out.npy", b"", "empty"),
    ],
)
def test_a_file_that_may_hold_arrays_is_never_passed_over(tmp_path, refusal, name, content, message):
    np.save(tmp_path / "a.npy", 1)
    (tmp_path / name).write_bytes(content)
    assert name in refusal(tmp_path)
    assert message in refusal(tmp_path)


def test_a_broken_link_is_an_error(tmp_path, refusal):
    (tmp_path / "a.npy").symlink_to(tmp_path / "gone.npy")
    assert "no such file" in refusal(tmp_path)


def test_more_files_than_descriptors(tmp_path, either_size):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    for n in range(300):
        np.savez(tmp_path / f"{n}.npz", x=n)
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, limits[1]))
    try:
        assert [np.asarray(leaf).item() for leaf in load(tmp_path).values()] == list(range(300))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
