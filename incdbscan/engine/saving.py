"""The saved form of models and windows. It holds data only, and docs/api.md gives its layout."""

import hashlib
import json
import os
import struct
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from incdbscan.engine.metrics import Distance
from incdbscan.errors import StateError
from incdbscan.files import replace_file

MAGIC = b"incdbscan state\n"
FORMAT_VERSION = 1
PREFIX = struct.Struct(f"<{len(MAGIC)}sQQ")  # magic, version, length of the JSON header
DIGEST_SIZE = hashlib.sha256().digest_size


class State(NamedTuple):
    header: dict[str, Any]
    arrays: dict[str, NDArray[Any]]  # "points" is float64, and the rest are int64


def _dtype(name: str) -> str:
    return "<f8" if name == "points" else "<i8"


def encode(state: State) -> bytes:
    shapes = {name: array.shape for name, array in state.arrays.items()}
    header = json.dumps(state.header | {"arrays": shapes}).encode()
    header += b" " * (-len(header) % 8)  # keeps the arrays aligned
    parts: list[Any] = [PREFIX.pack(MAGIC, FORMAT_VERSION, len(header)), header]
    parts += [np.ascontiguousarray(array, _dtype(name)).ravel() for name, array in state.arrays.items()]
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return b"".join([*parts, digest.digest()])


def decode(data: bytes) -> State:
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise StateError("this is not a saved incdbscan model or window")
    if len(data) < PREFIX.size + DIGEST_SIZE:
        raise StateError("the saved state is cut short")
    _, version, header_size = PREFIX.unpack_from(data)
    if version > FORMAT_VERSION:
        raise StateError(
            f"the saved state has format {version}, newer than {FORMAT_VERSION}: upgrade incdbscan"
        )
    body = memoryview(data)[:-DIGEST_SIZE]
    if hashlib.sha256(body).digest() != data[-DIGEST_SIZE:]:
        raise StateError("the saved state is damaged or cut short: its checksum does not match")
    offset = PREFIX.size + header_size
    header, arrays = json.loads(data[PREFIX.size : offset]), {}
    for name, shape in header.pop("arrays").items():
        arrays[name] = np.ndarray(shape, _dtype(name), body, offset)
        offset += arrays[name].nbytes
    return State(header, arrays)


class Saveable(ABC):
    @abstractmethod
    def _capture(self) -> State: ...

    @classmethod
    @abstractmethod
    def _restore(cls, state: State, metric: Distance | None) -> Self: ...

    def to_bytes(self) -> bytes:
        """What `save` writes."""
        return encode(self._capture())

    @classmethod
    def from_bytes(cls, data: bytes, metric: Distance | None = None) -> Self:
        return cls._restore(decode(data), metric)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state to a file, which is replaced atomically."""
        replace_file(path, self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str], metric: Distance | None = None) -> Self:
        """A copy that continues as the saved one would. A metric of your own must be passed again."""
        return cls.from_bytes(Path(path).read_bytes(), metric)
