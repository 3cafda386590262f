"""JSON objects: messages, the lines of a file, the elements of an array, or GeoJSON's features."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import pyarrow as pa

from consumers.formats.format import Chunk, Format
from consumers.formats.sql import connect, path_literal
from incdbscan import InputError
from incdbscan.stream import Wanted, dicts_to_table

Object = dict[str, Any]

WHOLE_OBJECT = "\0"  # as a column's name: the object's own text
CHUNK_BYTES = 1 << 22
CHUNK_BYTES_A_FIELD = 1 << 14  # each column of a chunk has a fixed cost
SAMPLE_OBJECTS = 1000
BATCH_OBJECTS = 8000
MAX_NAME_LENGTH = 300  # which bounds the depth of the search for names
MAX_DEPTH = 900
TOO_DEEP = "not a JSON object: it is nested too deeply"
STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?')
STRING_OR_LAST_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,(?=\s*+[]}])')


def parse_objects(
    texts: Sequence[bytes], fraction: Callable[[str], Any] | None = None
) -> tuple[list[Object], dict[int, str]]:
    """The objects, with an empty one and a reason for a text that is none. `fraction` replaces `float`."""
    decode = msgspec.json.Decoder(dict, float_hook=fraction).decode
    objects: list[Object] = []
    flaws = {}
    if max(map(len, texts), default=0) > MAX_DEPTH:
        flaws = {row: TOO_DEEP for row, text in enumerate(texts) if _is_too_deep(text)}
        texts = [b"{}" if row in flaws else text for row, text in enumerate(texts)]
    remaining = iter(texts)
    while len(objects) < len(texts):
        try:
            objects.extend(map(decode, remaining))
        except RecursionError:
            flaws[len(objects)] = TOO_DEEP
            objects.append({})
        except (msgspec.MsgspecError, UnicodeDecodeError) as error:
            if (loose := _parse_loosely(texts[len(objects)], fraction)) is None:
                flaws[len(objects)] = f"not a JSON object: {error}"
            objects.append(loose or {})
    return objects, flaws


def _is_too_deep(text: bytes) -> bool:
    """Each version of Python has another limit of its own."""
    if text.count(b"[") + text.count(b"{") <= MAX_DEPTH:
        return False
    marks = np.frombuffer(STRING.sub(b"", text), np.uint8)
    steps = np.isin(marks, list(b"[{")).astype(np.int32) - np.isin(marks, list(b"]}"))
    return bool(steps.cumsum().max(initial=0) > MAX_DEPTH)


def _parse_loosely(text: bytes, fraction: Callable[[str], Any] | None) -> Object | None:
    """Real writers also leave NaN, a byte order mark, a last comma, or a stray byte in an unused field."""
    try:
        found = json.loads(
            STRING_OR_LAST_COMMA.sub(r"\1", text.decode("utf-8-sig", "replace")), parse_float=fraction
        )
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def objects_to_table(objects: Sequence[Object], texts: Sequence[bytes], wanted: Wanted) -> pa.Table:
    """`texts` are parsed again only if a fraction such as 1.10 must keep its spelling."""
    return dicts_to_table(objects, wanted, as_written=lambda: parse_objects(texts, str)[0])


def leaves(fields: Object, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The values that are no objects, by dotted name."""
    for name, value in fields.items():
        if isinstance(value, dict) and len(prefix) < MAX_NAME_LENGTH:
            yield from leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


class FeatureCollection(msgspec.Struct):
    features: list[msgspec.Raw]


class JsonFile(Format):
    lists_all_columns = False  # only those of the first objects

    def __init__(
        self, path: Path, name: str, unit: Literal["line", "object", "feature"], scratch: Path
    ) -> None:
        self._path, self.name, self._unit, self._scratch = path, name, unit, scratch
        sample = parse_objects(next(self._texts(), [])[:SAMPLE_OBJECTS])[0]
        self.columns = list(dict.fromkeys(name for each in sample for name, _ in leaves(each)))

    @property
    def everything(self) -> list[str]:
        return [WHOLE_OBJECT]

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        start, fields = 0, wanted._replace(names=tuple(name for name in wanted.names if name != WHOLE_OBJECT))
        for texts in self._texts(max(CHUNK_BYTES, CHUNK_BYTES_A_FIELD * len(wanted.names))):
            objects, flaws = parse_objects(texts)
            usable = np.ones(len(texts), np.bool_)
            usable[list(flaws)] = False
            if flaws := {row: cause for row, cause in flaws.items() if texts[row].strip()}:
                self.note_flaws(
                    len(flaws), f"{self.place(start + min(flaws))} of {self.name}: {flaws[min(flaws)]}"
                )
            table = objects_to_table(objects, texts, fields)
            if WHOLE_OBJECT in wanted.names:
                table = table.append_column(WHOLE_OBJECT, pa.array(texts, pa.large_binary()))
            yield Chunk(table if usable.all() else table.filter(usable), start + np.flatnonzero(usable))
            start += len(texts)

    def place(self, row: int) -> str:
        return f"{self._unit} {row + 1}"

    def _texts(self, chunk_bytes: int = CHUNK_BYTES) -> Iterator[list[bytes]]:
        if self._unit == "line":
            with self._path.open("rb") as file:
                yield from iter(lambda: file.readlines(chunk_bytes), [])
        else:
            yield from self._elements() if self._unit == "object" else self._features()

    def _features(self) -> Iterator[list[bytes]]:
        """GDAL would fetch a `crs` that is given as a link, and would round ids."""
        try:
            features = msgspec.json.decode(self._path.read_bytes(), type=FeatureCollection).features
        except (msgspec.MsgspecError, RecursionError) as error:
            raise InputError(f"{self.name} is not one GeoJSON FeatureCollection: {error}") from error
        for start in range(0, len(features), BATCH_OBJECTS):
            yield list(map(bytes, features[start : start + BATCH_OBJECTS]))

    def _elements(self) -> Iterator[list[bytes]]:
        with closing(connect(self._scratch)) as database:
            elements = (
                f"read_json_objects({path_literal(self._path)}, format = 'array', hive_partitioning = false)"
            )
            for batch in database.sql(f"FROM {elements}").to_arrow_reader(BATCH_OBJECTS):
                yield batch.column(0).cast(pa.binary()).to_pylist()
