"""NumPy's .npz: a zip archive of .npy files, compressed or not."""

from typing import Any

import numpy as np

from trueup.arrays.files import npy
from trueup.arrays.files.archive import Archive
from trueup.arrays.files.file import File, deferred, naming


def read(file: File) -> dict[str, Any]:
    archive = Archive(file)
    return {name.removesuffix(".npy"): _entry(file, archive, name) for name in archive.members}


def _entry(file: File, archive: Archive, name: str) -> Any:
    label = f"entry {name.removesuffix('.npy')!r}"

    def decode() -> Any:
        with naming(label):
            data = archive.extract(name) if file.is_small else archive.view(name)
            return npy.decode(data, file.request.dtype)

    if not archive.is_compressed(name):
        return decode()
    with naming(label):
        header, _ = npy.header_of(np.frombuffer(archive.head(name, 4096), np.uint8))
    return decode() if header.is_text else deferred(file.path, decode)
