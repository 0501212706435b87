"""The members of a zip archive, in which NumPy and torch keep their arrays."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from trueup.arrays.files.file import CHUNK, Bytes, File, gathered
from trueup.errors import InputError

_LOCAL_HEADER = struct.Struct("<4s22xHH")


class Archive:
    def __init__(self, file: File) -> None:
        self._file = file
        with _reading():
            self._zip = zipfile.ZipFile(file.stream())
        self.members = {member.filename: member for member in self._zip.infolist() if not member.is_dir()}
        if len(self._zip.NameToInfo) < len(self._zip.filelist):
            raise InputError("holds two entries of the same name; write it again")

    def is_compressed(self, name: str) -> bool:
        return self.members[name].compress_type != zipfile.ZIP_STORED

    def view(self, name: str) -> Bytes:
        """A member's bytes: in place, unless it is compressed."""
        if self.is_compressed(name):
            return self.extract(name)
        member = self.members[name]
        with _reading():
            magic, *lengths = _LOCAL_HEADER.unpack_from(self._file.content, member.header_offset)
            if magic != b"PK\3\4":
                raise zipfile.BadZipFile(f"{name!r} is not where the directory says")
        start = member.header_offset + _LOCAL_HEADER.size + sum(lengths)
        return self._file.bytes[start : start + member.file_size]

    def extract(self, name: str) -> Bytes:
        """A copy of a member's bytes, with its checksum verified."""
        return gathered(self._chunks(name), self.members[name].file_size)

    def head(self, name: str, size: int) -> bytes:
        with _reading(), self._zip.open(name) as stream:
            return stream.read(size)

    def _chunks(self, name: str) -> Iterator[bytes]:
        with _reading(), self._zip.open(name) as stream:
            while chunk := stream.read(CHUNK):
                yield chunk


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        struct.error,
        EOFError,
        OverflowError,
        RuntimeError,
        ValueError,
    ) as error:
        raise InputError(
            f"is truncated, damaged or no zip archive ({error}); write or copy it again"
        ) from None
