"""Messages between processes. Orders go down as pickles; answers come up only as JSON."""

import io
import pickle
import socket
import struct
from typing import Any

import msgspec

from trueup.runner.shared import SharedFile

_LENGTH = struct.Struct("<Q")
_MOST_FILES = 16
_LONGEST = 1 << 28


class Channel:
    """One end of a socket. A `SharedFile` anywhere in a message arrives as the same open file."""

    def __init__(self, end: socket.socket) -> None:
        self.socket = end

    def order(self, message: Any) -> None:
        files: list[SharedFile] = []

        class Pickler(pickle.Pickler):
            def persistent_id(self, value: Any) -> int | None:
                return _enlist(files, value) if isinstance(value, SharedFile) else None

        stream = io.BytesIO()
        Pickler(stream).dump(message)
        self._send(stream.getvalue(), files)
        files.clear()  # the class above keeps the list alive until the next collection

    def next_order(self) -> Any:
        body, files = self._receive()

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, position: int) -> SharedFile:
                return files[position]

        message = Unpickler(io.BytesIO(body)).load()
        files.clear()
        return message

    def answer(self, message: Any) -> None:
        files: list[SharedFile] = []
        self._send(msgspec.json.encode(message, enc_hook=lambda file: _enlist(files, file)), files)

    def next_answer(self, shape: Any) -> Any:
        body, files = self._receive()
        return msgspec.json.decode(body, type=shape, dec_hook=lambda _, position: files[position])

    def _send(self, body: bytes, files: list[SharedFile]) -> None:
        socket.send_fds(self.socket, [_LENGTH.pack(len(body))], [file.descriptor for file in files])
        self.socket.sendall(body)

    def _receive(self) -> tuple[bytes, list[SharedFile]]:
        header, descriptors, _, _ = socket.recv_fds(self.socket, _LENGTH.size, _MOST_FILES)
        files = [SharedFile(descriptor) for descriptor in descriptors]
        if len(header) < _LENGTH.size or (length := _LENGTH.unpack(header)[0]) > _LONGEST:
            raise EOFError
        body = bytearray()
        while len(body) < length:
            if not (chunk := self.socket.recv(length - len(body))):
                raise EOFError
            body += chunk
        return bytes(body), files


def _enlist(files: list[SharedFile], file: SharedFile) -> int:
    if not isinstance(file, SharedFile):
        raise NotImplementedError(f"cannot send a {type(file).__name__}")
    files.append(file)
    return len(files) - 1
