"""JSON Lines, a JSON array of objects, and Parquet: the formats whose fields can be nested."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from consumers.formats.layout import OPERATION, Flaws, Request
from consumers.formats.names import matches
from consumers.formats.sql import Database, first_row, identifier, literal, path_literal

FieldPath = tuple[str, ...]

ELEMENT = re.compile(r"(.+)\.(0|[1-9][0-9]{0,8})")
SAMPLE_OBJECTS = 1000
MAX_BRACKETS = 500  # in an object that is searched for field names, which is done by recursion


class JsonObjects:
    decimal_comma = None

    def __init__(self, path: Path, in_array: bool, database: Database, wanted: Sequence[str]) -> None:
        self._path, self._in_array = path, in_array
        options = "format = 'array'" if in_array else "format = 'newline_delimited', ignore_errors = true"
        self._objects = f"read_json_objects({path_literal(path)}, {options}, hive_partitioning = false)"
        fields = self._find_fields(database, f"LIMIT {SAMPLE_OBJECTS}")
        paths = list(fields.values())
        for name, column, index in _elements(wanted, list(fields)):
            fields[name] = (*paths[column], str(index))
        if not all(matches(name, list(fields)) for name in wanted):
            fields = self._find_fields(database, "")
        for name in wanted:  # a single row with text in place of an object hides that object's fields
            if any(name.startswith(f"{field}.") for field in fields):
                fields.setdefault(name, tuple(name.split(".")))
        if not matches(OPERATION, list(fields)):  # the first delete may come long after the sample
            fields[OPERATION] = (OPERATION,)
        self.columns, self._fields = list(fields), list(fields.values())

    def load(self, database: Database, request: Request) -> Flaws:
        pointers = ", ".join(literal(_pointer(self._fields[column])) for column in request.columns)
        numbers = set(request.numbers)
        chosen = ["json AS original"] if request.originals else []
        for index, column in enumerate(request.columns):
            value = f"fields[{index + 1}]" if column in numbers else f"nullif(fields[{index + 1}], '')"
            if column in request.verbatim:
                value = _as_written(value, self._fields[column][-1])
            chosen.append(f"{value} AS c{index}")
        database.execute(f"""
            CREATE TABLE cells AS
            SELECT {", ".join(chosen)},
                CASE WHEN json IS NULL THEN 'it is not valid JSON, with one whole object on the line'
                     WHEN NOT starts_with(json, '{{') THEN 'it is not a JSON object' END AS flaw
            FROM (SELECT json, json_extract_string(json, [{pointers}]) AS fields FROM {self._objects})""")
        return Flaws()

    def place(self, row: int) -> str:
        if self._in_array:
            return f"object {row + 1}"
        with self._path.open("rb") as file:
            numbers = (number for number, line in enumerate(file, 1) if line.strip())
            return f"line {next(itertools.islice(numbers, row, None))}"

    def _find_fields(self, database: Database, limit: str) -> dict[str, FieldPath]:
        """By dotted name. A key with a dot in it goes before a nested field of the same name."""
        (structure,) = first_row(
            database,
            f"""SELECT json_group_structure(json) FROM (FROM {self._objects} {limit})
                WHERE starts_with(json, '{{')
                AND strlen(json) - strlen(replace(replace(json, '{{', ''), '[', '')) <= {MAX_BRACKETS}""",
        )
        fields: dict[str, FieldPath] = {}
        for field in _json_leaves(msgspec.json.decode(structure or "{}")):
            fields[".".join(field)] = min(field, fields.get(".".join(field), field), key=len)
        return fields


class Parquet:
    decimal_comma = None

    def __init__(self, path: Path, database: Database, wanted: Sequence[str]) -> None:
        self._rows = f"read_parquet({path_literal(path)}, hive_partitioning = false)"
        relation = database.sql(f"FROM {self._rows}")
        leaves = list(_struct_leaves(list(zip(relation.columns, relation.types, strict=True))))
        self.columns = [".".join(field) for field, _ in leaves]
        self._values = [".".join(map(identifier, field)) for field, _ in leaves]
        for name, column, index in _elements(wanted, self.columns):
            if leaves[column][1] in ("list", "array"):
                self.columns.append(name)
                self._values.append(f"{self._values[column]}[{index + 1}]")

    def load(self, database: Database, request: Request) -> Flaws:
        values = (self._values[column] for column in request.columns)
        chosen = ", ".join(f"file.{value} AS c{index}" for index, value in enumerate(values))
        database.execute(
            f"CREATE TABLE cells AS SELECT {chosen}, NULL::VARCHAR AS flaw FROM {self._rows} file"
        )
        return Flaws()

    def place(self, row: int) -> str:
        return f"row {row + 1}"


def _elements(wanted: Sequence[str], columns: Sequence[str]) -> list[tuple[str, int, int]]:
    """The names such as `position.0` that index one of the columns, each with that column and the index."""
    indexed = filter(None, (ELEMENT.fullmatch(name) for name in dict.fromkeys(wanted) if name not in columns))
    return [(name[0], column, int(name[2])) for name in indexed for column in matches(name[1], columns)[:1]]


def _pointer(field: FieldPath) -> str:
    return "".join("/" + name.replace("~", "~0").replace("/", "~1") for name in field)


def _as_written(value: str, key: str) -> str:
    """The parser respells fractions, and would make one id of 1.1 and 1.10."""
    pattern = literal(rf'"{re.escape(key)}"\s*:\s*([-+.\deE]+)')
    written = f"regexp_extract(json, {pattern}, 1)"
    return f"""CASE WHEN NOT contains({value}, '.') THEN {value}
               WHEN try_cast({written} AS DOUBLE) = try_cast({value} AS DOUBLE) THEN {written}
               ELSE {value} END"""


def _json_leaves(structure: dict[str, Any], above: FieldPath = ()) -> Iterator[FieldPath]:
    for name, kind in structure.items():
        if isinstance(kind, dict):
            yield from _json_leaves(kind, (*above, name))
        else:
            yield (*above, name)


def _struct_leaves(
    children: Sequence[tuple[str, Any]], above: FieldPath = ()
) -> Iterator[tuple[FieldPath, str]]:
    """Each with its DuckDB type."""
    for name, kind in children:
        if kind.id == "struct":
            yield from _struct_leaves(kind.children, (*above, name))
        else:
            yield (*above, name), kind.id
