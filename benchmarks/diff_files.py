"""Speed and memory of `trueup.diff` on files.

    python benchmarks/diff_files.py [small] [formats] [checkpoint] [memory]

Files are written to a temporary folder (TMPDIR) and read from the page cache. `memory` needs Linux, and
twice --gigabytes of disk.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np

import trueup

TRUEUP = [sys.executable, "-m", "trueup"]


def seconds(*jobs, repeats=5):
    """Each job's median time, taken in turns after one round to warm up."""
    rounds = []
    for _ in range(repeats + 1):
        rounds.append([])
        for job in jobs:
            start = time.perf_counter()
            job()
            rounds[-1].append(time.perf_counter() - start)
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def values(count):
    return np.random.default_rng(0).standard_normal(count, np.float32)


def formats_and_their_libraries():
    """File name -> how its own library writes an array and reads it back."""
    import onnx
    import safetensors.numpy
    import torch

    return {
        "x.npy": (np.save, np.load),
        "x.bin": (lambda path, x: x.tofile(path), lambda path: np.fromfile(path, np.float32)),
        "x.npz": (lambda path, x: np.savez(path, x=x), lambda path: np.load(path)["x"]),
        "compressed.npz": (lambda path, x: np.savez_compressed(path, x=x), lambda path: np.load(path)["x"]),
        "x.safetensors": (
            lambda path, x: safetensors.numpy.save_file({"x": x}, path),
            lambda path: safetensors.numpy.load_file(path)["x"],
        ),
        "x.pt": (
            lambda path, x: torch.save(torch.from_numpy(x), path),
            lambda path: torch.load(path).numpy(),
        ),
        "x.pb": (
            lambda path, x: onnx.save_tensor(onnx.numpy_helper.from_array(x), path),
            lambda path: onnx.numpy_helper.to_array(onnx.load_tensor(path)),
        ),
    }


def written_twice(folder, name, write, content):
    first, second = folder / f"reference-{name}", folder / f"candidate-{name}"
    write(first, content)
    second.write_bytes(first.read_bytes())
    return first, second


def judging(paths):
    def job():
        assert trueup.diff(*(trueup.load(path, "float32") for path in paths)).passed

    return job


def small(folder, _):
    print("The whole command on two files of 1,000 float32")
    for name, (write, _read) in formats_and_their_libraries().items():
        command = [*TRUEUP, "diff", *written_twice(folder, name, write, values(1000)), "--dtype", "float32"]
        [taken] = seconds(lambda c=command: subprocess.run(c, check=True, capture_output=True), repeats=3)
        print(f"  {name:16} {taken:.2f} s")


def formats(folder, _):
    print("Two files of 2^24 float32: trueup.diff, then the format's library and numpy.allclose")
    for name, (write, read) in formats_and_their_libraries().items():
        paths = written_twice(folder, name, write, values(2**24).reshape(4096, -1))
        ours, theirs = seconds(judging(paths), lambda p=paths, r=read: np.allclose(*map(r, p)), repeats=3)
        print(f"  {name:16} {ours * 1e3:6.0f} ms {theirs * 1e3:6.0f} ms {theirs / ours:5.1f}x")


def checkpoint(folder, _):
    from safetensors.numpy import save_file

    print("safetensors of 300 float32 tensors, then of one tensor of the same total size")
    for shape in ((256, 256), (256, 1024), (1024, 1024)):
        whole = np.tile(values(shape), (300, 1))
        contents = {f"layers.{n}.weight": part for n, part in enumerate(np.split(whole, 300))}, {"w": whole}
        pairs = [
            written_twice(folder, f"{len(content)}.safetensors", lambda path, c: save_file(c, path), content)
            for content in contents
        ]
        many, one = seconds(*map(judging, pairs))
        print(f"  {whole.nbytes / 1e6:5.0f} MB {many * 1e3:6.0f} ms {one * 1e3:6.0f} ms {many / one:5.2f}x")


def memory(folder, arguments):
    block = np.tile(values(4096), (1024, 1))  # equal rows, which compress quickly
    count = round(arguments.gigabytes * 2**30 / block.nbytes)
    header = {"descr": "<f4", "fortran_order": False, "shape": (count * len(block), block.shape[1])}

    def write(stream):
        np.lib.format.write_array_header_1_0(stream, header)
        stream.writelines([block.tobytes()] * count)

    def measure(label, paths, status=0):
        print(f"  {label:16} {private_peak([*TRUEUP, 'diff', *paths], status) / 1e6:4.0f} MB")

    print(f"The whole command on two arrays of {arguments.gigabytes} GiB: peak private memory (RssAnon)")
    paths = folder / "reference.npy", folder / "candidate.npy"
    for path in paths:
        with path.open("wb") as stream:
            write(stream)
    measure(".npy", paths)
    np.load(paths[1], mmap_mode="r+")[-100:] = 0
    measure(".npy, failing", paths, status=1)
    for path in paths:
        path.unlink()
    with (
        zipfile.ZipFile(folder / "x.npz", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("x.npy", "w", force_zip64=True) as stream,
    ):
        write(stream)
    measure("compressed .npz", [folder / "x.npz"] * 2)


def private_peak(command, status):
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("RssAnon"):
                    peak = max(peak, int(line.split()[1]) * 1024)
            time.sleep(0.005)
    assert process.returncode == status
    return peak


if __name__ == "__main__":
    parts = {part.__name__: part for part in (small, formats, checkpoint, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--gigabytes", type=float, default=4)
    options = parser.parse_args()
    for part in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch), options)
