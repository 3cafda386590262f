"""Protobuf messages in Confluent's framing, as Arrow."""

import base64
import functools
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import ptars
import pyarrow as pa
from confluent_kafka.schema_registry.common.protobuf import _init_pool as add_standard_files
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from consumers.errors import RunError
from consumers.formats.records import HEADER_BYTES, Parser
from incdbscan import Ints

CONFIG = ptars.PtarsConfig(enum_repr="string", timestamp_unit="us")
FILE_NAME = "incdbscan-schema.proto"
BASE64 = re.compile(r"[A-Za-z0-9+/=\s]+")
IMPORT = re.compile(r"""\bimport\s*(?:public|weak)?\s*["']([^"']+)["']""")
VARINT = re.compile(rb"[\x80-\xff]{0,4}[\x00-\x7f]")
MAX_DEPTH = 32  # of a message type within others
# ptars skips nested groups by recursion, so a long run of their tags would overflow the stack and end the
# process. Google's parser limits the depth, so it sees any longer message first.
MAX_UNCHECKED_BYTES = 1024


class ProtobufSchema:
    name = "Protobuf"

    def __init__(self, text: str, references: Sequence[tuple[str, str]] = ()) -> None:
        """`references` are the names and texts of imported files, each after those that it imports."""
        add_standard_files(pool := DescriptorPool())
        for name, each in [*references, (FILE_NAME, text)]:
            if not _find_files(pool, [name]):
                serialized = BASE64.fullmatch(each)
                file = (
                    FileDescriptorProto.FromString(base64.b64decode(each))
                    if serialized
                    else _compiled(each, pool)
                )
                file.name = name
                pool.Add(file)
        self._pool, self._file = pool, file
        self._handlers = ptars.HandlerPool([pool.FindFileByName(FILE_NAME)], CONFIG)
        self._readers = functools.lru_cache(self._find_readers)

    def parsers(self, values: list[bytes]) -> Iterator[tuple[Ints, Parser]]:
        """A file may define many types of message. Indexes after the schema's id name the one in use."""
        first = _header(values[0])
        groups: dict[bytes, Any] = defaultdict(list)
        if first and all(map(bytes.startswith, values, repeat(first))):
            groups[first] = np.arange(len(values))
        else:
            for row, header in enumerate(map(_header, values)):
                groups[header].append(row)
        for header, rows in groups.items():
            yield np.asarray(rows), functools.partial(self._parse, header)

    def _parse(self, header: bytes, values: list[bytes]) -> pa.RecordBatch:
        (handler, message_class), size = self._readers(header), len(header)
        payloads = [value[size:] for value in values]
        if max(map(len, payloads)) > MAX_UNCHECKED_BYTES:
            for payload in payloads:
                if len(payload) > MAX_UNCHECKED_BYTES:
                    message_class.FromString(payload)
        return handler.list_to_record_batch(payloads)

    def _find_readers(self, header: bytes) -> tuple[Any, Any]:
        names, types = [self._file.package], self._file.message_type
        if not header:
            raise ValueError("its message indexes are cut short or damaged")
        for index in list(map(_number, VARINT.findall(header, HEADER_BYTES)))[1:] or [0]:
            if not 0 <= index < len(types):
                raise ValueError(f"the schema has no message type with the index {index}")
            names, types = [*names, types[index].name], types[index].nested_type
        descriptor = self._pool.FindMessageTypeByName(".".join(filter(None, names)))
        return self._handlers.get_for_message(descriptor), GetMessageClass(descriptor)


def _header(value: bytes) -> bytes:
    """The framing up to the end of the indexes, which follow their count. Empty if it is damaged."""
    if (found := VARINT.match(value, HEADER_BYTES)) is None or not 0 <= (
        count := _number(found[0])
    ) <= MAX_DEPTH:
        return b""
    for _ in range(count):
        if (found := VARINT.match(value, found.end())) is None:
            return b""
    return value[: found.end()]


@functools.lru_cache(maxsize=256)
def _number(varint: bytes) -> int:
    zigzag = sum((byte & 127) << 7 * place for place, byte in enumerate(varint))
    return (zigzag >> 1) ^ -(zigzag & 1)


def _find_files(pool: DescriptorPool, names: Iterable[str]) -> dict[str, FileDescriptorProto]:
    """Those of the named files that the pool has, and all that they import."""
    files: dict[str, FileDescriptorProto] = {}
    for name in (waiting := list(names)):
        try:
            if name not in files:
                files[name] = FileDescriptorProto.FromString(pool.FindFileByName(name).serialized_pb)
                waiting.extend(files[name].dependency)
        except KeyError:
            continue
    return files


def _compiled(text: str, pool: DescriptorPool) -> FileDescriptorProto:
    """Confluent's registry compiles a schema on request. Apicurio returns it as it was registered."""
    imports = FileDescriptorSet(file=_find_files(pool, IMPORT.findall(text)).values())
    with tempfile.TemporaryDirectory(prefix="incdbscan-") as folder:
        Path(folder, FILE_NAME).write_text(text, "utf-8")
        Path(folder, "in").write_bytes(imports.SerializeToString())
        options = ["-I.", "--descriptor_set_in=in", "--descriptor_set_out=out", FILE_NAME]
        command = [sys.executable, "-m", "grpc_tools.protoc", *options]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if not done.returncode:
            return FileDescriptorSet.FromString(Path(folder, "out").read_bytes()).file[0]
    if FILE_NAME not in done.stderr:  # the schema is not at fault
        raise RunError(f"protoc, of the package grpcio-tools, did not run: {done.stderr.strip()[-200:]}")
    raise ValueError(done.stderr.splitlines()[0].removeprefix(f"{FILE_NAME}:"))
