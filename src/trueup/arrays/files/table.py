"""The array file formats, and which one a file is in."""

import re
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from trueup.arrays.files.file import File, Request, naming
from trueup.errors import InputError


class Format(NamedTuple):
    reader: str  # a module of this package, with `read(file)`
    suffixes: tuple[str, ...]
    signature: bytes | None = None  # a pattern for the first bytes, which outranks the suffix


_ZIP = rb"PK\x03\x04.{26}[^\0]*"
INDEX = Format(
    "index", (".safetensors.index.json", ".bin.index.json", ".index.json"), rb'\{[^\0]*"weight_map"'
)
RAW = Format("raw", (".bin", ".raw", ".dat", ".data"))
FORMATS = (
    Format("npy", (".npy",), rb"\x93NUMPY"),
    Format(
        "pytorch",
        (".pt", ".pth", ".pth.tar", ".ckpt"),
        _ZIP + rb"/data\.pkl|\x80.{,12}\x8a\x0al\xfc\x9cF\xf9",
    ),
    Format("npz", (".npz",), _ZIP + rb"\.npy"),
    Format("safetensors", (".safetensors",), rb'.{4}\0{4}\{\s*"[^\0]*"(dtype|__metadata__)"|.{8}\{"__meta'),
    Format("onnx", (".pb",)),
    INDEX,
    RAW,
)

# Files that would otherwise be taken for raw bytes, and so be compared as nonsense.
_FOREIGN_SIGNATURES = {
    b"version https://git-lfs": "is a Git LFS pointer, not the data; run `git lfs pull`",
    b"\x89HDF\r\n": "is an HDF5 file, which trueup does not read; save its arrays as .npz or .safetensors",
}
_FOREIGN_SUFFIX = re.compile(
    r"\.(7z|arrow|bz2|csv|feather|gguf|gz|h5|hdf5|joblib|json|keras|mat|msgpack|nc|onnx|parquet|pickle|pkl"
    r"|tar|tflite|tgz|tsv|txt|xz|zip|zst)"
)


def read_file(path: Path, request: Request) -> Any:
    """A file's arrays: one, or several in dicts and lists."""
    with naming(path):
        file = File(path, request)
        return import_module(f"{__package__}.{_format_of(file).reader}").read(file)


def split_name(name: str) -> tuple[str, Format | None]:
    """A file's name without its format's suffix, and that format."""
    lowered = name.lower()
    for candidate in FORMATS:
        if lowered.endswith(candidate.suffixes):
            return name[: -len(next(filter(lowered.endswith, candidate.suffixes)))], candidate
    return name, None


def _format_of(file: File) -> Format:
    head = file.content[:512]
    for candidate in FORMATS:
        if candidate.signature and re.match(candidate.signature, head, re.DOTALL):
            return candidate
    for signature, complaint in _FOREIGN_SIGNATURES.items():
        if head.startswith(signature):
            raise InputError(complaint)
    named = split_name(file.path.name)[1]
    if named is None and _FOREIGN_SUFFIX.fullmatch(file.path.suffix.lower()):
        raise InputError(
            f"trueup does not read {file.path.suffix} files; save the arrays as .npy, .npz or .safetensors"
        )
    if not head and named not in (RAW, None):
        raise InputError("is empty (0 bytes); write or copy it again")
    return named or RAW
