"""The stored form of a pipeline: the service's snapshots, and the file of `replay --save`.

A header (magic, version, CRC-32 of the rest) is followed by MessagePack. Loading runs no code.
"""

import struct
import zlib
from typing import Any

import msgspec

import incdbscan
from consumers.errors import InputError
from consumers.pipeline.stats import Stats

MAGIC = b"INCDBPIPE"
VERSION = 1
HEADER = struct.Struct(f"<{len(MAGIC)}sHI")


class Snapshot(msgspec.Struct):
    settings: dict[str, Any]  # `Settings.identity()`
    stats: Stats
    keys: list[str]
    counters: bytes  # a row of the ledger for each of `keys`
    windows: dict[str, bytes]
    suspects: list[tuple[str, str | int]]
    divisors: dict[str, list[float]]
    held: bytes  # `Events.to_bytes()`

    def to_bytes(self) -> bytes:
        body = msgspec.msgpack.encode(self)
        return HEADER.pack(MAGIC, VERSION, zlib.crc32(body)) + body

    @staticmethod
    def from_bytes(data: bytes, name: str = "the saved state") -> "Snapshot":
        if len(data) < HEADER.size or not data.startswith(MAGIC):
            raise InputError(f"{name} was not written by `incdbscan replay --save` or `incdbscan run`")
        _, version, checksum = HEADER.unpack_from(data)
        if version != VERSION:
            raise InputError(
                f"{name} has format {version}, and this incdbscan reads format {VERSION}: upgrade it"
            )
        body = memoryview(data)[HEADER.size :]
        if zlib.crc32(body) != checksum:
            raise InputError(f"{name} is cut short or damaged: its checksum does not match")
        try:
            return msgspec.msgpack.decode(body, type=Snapshot)
        except msgspec.DecodeError as error:
            raise InputError(f"{name} is damaged: {error}") from error

    def load_windows(self) -> dict[str, "incdbscan.SlidingWindow"]:
        try:
            return {key: incdbscan.SlidingWindow.from_bytes(data) for key, data in self.windows.items()}
        except incdbscan.StateError as error:
            raise InputError(f"the saved clustering cannot be loaded: {error}") from error

    def require_settings(self, wanted: dict[str, Any], name: str = "the saved state") -> None:
        """Refuse, by name, any of the `wanted` settings that differ from those that made this state."""
        differences = [
            f"--{option.replace('_', '-')} {_shown(self.settings.get(option))}, not {_shown(value)}"
            for option, value in wanted.items()
            if self.settings.get(option) != value
        ]
        if differences:
            raise InputError(f"{name} was made with other settings: {'; '.join(differences)}")


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "unset" if value is None else str(value)
