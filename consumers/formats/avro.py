"""Avro messages in Confluent's framing, as Arrow.

pyruhvro is fast, but panics on bytes, fixed and most logical types, and ignores bytes after a record's end.
So it is given a simpler schema with the same encoding.
"""

import io
import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import fastavro
import numpy as np
import pyarrow as pa
import pyruhvro

from consumers.formats.records import Parser
from incdbscan import Ints

Type = str | list[Any] | dict[str, Any]

# Appended to each message. It is read back as a double only if the record ends where the message does.
END_MARK = bytes.fromhex("9cf1d3a7e5b98bc2")
MAX_TYPES = 20_000  # each use of a named type counts
PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "string")
TIMES = ("date", "timestamp-millis", "timestamp-micros")


class AvroSchema:
    name = "Avro"

    def __init__(self, text: str, references: Sequence[tuple[str, str]] = ()) -> None:
        """`references` are names and texts, each after those that it uses."""
        simplifier = _Simplifier()
        try:
            *_, record = [simplifier.simple(json.loads(each)) for _, each in [*references, ("", text)]]
        except RecursionError:
            raise ValueError("it is recursive") from None
        if not isinstance(record, dict) or record["type"] != "record":
            raise ValueError("it is no record")
        # The first two fields take up the five bytes of the framing, which saves cutting them off.
        framed = simplifier.record({"zero": "boolean", "id": "float", "record": record, "end": "double"})
        unfixed = _replaced(framed, "fixed", "bytes")
        self._text = json.dumps(_replaced(unfixed, "bytes", "string"))
        self._recoding = [fastavro.parse_schema(each) for each in (framed, unfixed) if framed != unfixed]

    def parsers(self, values: list[bytes]) -> Iterator[tuple[Ints, Parser]]:
        yield np.arange(len(values)), self._parse

    def _parse(self, values: list[bytes]) -> pa.RecordBatch:
        marked = [value + END_MARK for value in values]
        batch = pyruhvro.deserialize_array(
            list(map(self._recoded, marked)) if self._recoding else marked, self._text
        )
        if batch.column(3).buffers()[1][: 8 * len(values)] != END_MARK * len(values):
            raise ValueError("there are bytes after the end of the record")
        return pa.RecordBatch.from_struct_array(batch.column(2))

    def _recoded(self, value: bytes) -> bytes:
        """No type of pyruhvro has the encoding of fixed, so such values are written again as bytes."""
        try:
            record = fastavro.schemaless_reader(io.BytesIO(value), self._recoding[0], return_record_name=True)
        except EOFError:  # its text has a memory address, and a dead letter must be the same in each run
            raise ValueError("unexpected end of buffer") from None
        fastavro.schemaless_writer(file := io.BytesIO(), self._recoding[1], record)
        return file.getvalue()


class _Simplifier:
    """Writes named types out in full, and leaves out all that does not bear on the encoding."""

    def __init__(self) -> None:
        self._named: dict[str, tuple[Type, str]] = {}  # each with its namespace
        self._numbers = itertools.count()

    def simple(self, kind: Type, namespace: str = "") -> Type:
        if next(self._numbers) > MAX_TYPES:
            raise ValueError("it is recursive, or too large")
        if isinstance(kind, list):
            return [self.simple(branch, namespace) for branch in kind]
        if isinstance(kind, str):
            kind = {"type": kind}
        if kind["type"] in ("record", "error", "enum", "fixed"):
            inner, _, name = kind["name"].rpartition(".")
            namespace = inner or kind.get("namespace", namespace) or ""
            self._named[f"{namespace}.{name}"] = kind, namespace
        return self._simple(kind, namespace)

    def record(self, fields: dict[str, Type]) -> dict[str, Any]:
        listed = [{"name": name, "type": kind} for name, kind in (fields or {"_": "null"}).items()]
        return self._new("record", fields=listed)

    def _simple(self, kind: dict[str, Any], namespace: str) -> Type:
        base, logical = kind["type"], str(kind.get("logicalType")).removeprefix("local-")
        if base in ("record", "error"):
            return self.record(
                {each["name"]: self.simple(each["type"], namespace) for each in kind["fields"]}
            )
        if base == "enum":
            return self._new(base, symbols=kind["symbols"])
        if base == "map":
            return {"type": base, "values": self.simple(kind["values"], namespace)}
        if base == "array":
            if _takes_no_bytes(items := self.simple(kind["items"], namespace)):
                raise ValueError("it has an array of empty values, so a short message could be endless")
            return {"type": base, "items": items}
        if base in ("bytes", "fixed"):
            return self._binary(kind, logical)
        if (base, logical) == ("long", "timestamp-nanos"):
            return self.record({"_raw_nanoseconds_0": base})
        if logical in TIMES and base == ("int" if logical == "date" else "long"):
            return {"type": base, "logicalType": logical}
        return base if base in PRIMITIVES else self._resolved(base, namespace)

    def _binary(self, kind: dict[str, Any], logical: str) -> Type:
        meaning = logical if logical == "decimal" or (logical, kind.get("size")) == ("uuid", 16) else "bytes"
        data = self._new("fixed", size=kind["size"]) if kind["type"] == "fixed" else {"type": "bytes"}
        return self.record({f"_raw_{meaning}_{kind.get('scale', 0)}": data})

    def _resolved(self, name: Type, namespace: str) -> Type:
        if not isinstance(name, str):
            return self.simple(name, namespace)
        for full in (name, f"{namespace}.{name}", f".{name}"):
            if full in self._named:
                return self.simple(*self._named[full])
        raise ValueError(f"it does not define the type {name!r}")

    def _new(self, base: str, **attributes: Any) -> dict[str, Any]:
        return {"type": base, "name": f"T{next(self._numbers)}", **attributes}


def _takes_no_bytes(kind: Type) -> bool:
    if isinstance(kind, dict) and "fields" in kind:
        return all(_takes_no_bytes(field["type"]) for field in kind["fields"])
    return kind == "null" or (isinstance(kind, dict) and kind.get("size") == 0)


def _replaced(schema: Type, old: str, new: str) -> Any:
    return json.loads(
        json.dumps(schema), object_hook=lambda kind: {"type": new} if kind["type"] == old else kind
    )
