"""JSON Lines, a JSON array of objects, and Parquet: the formats whose fields can be nested."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from duckdb.sqltypes import DuckDBPyType

from consumers.files.layout import MAX_LINE_BYTES, Flaws
from consumers.files.names import matches
from consumers.files.sql import Database, first_row, identifier, literal, path_literal

FieldPath = tuple[str, ...]

SAMPLE_OBJECTS = 1000
MAX_DEPTH = 32
OPERATION = "op"


class JsonObjects:
    decimal_comma = None

    def __init__(self, path: Path, in_array: bool, database: Database, wanted: Sequence[str]) -> None:
        self._path, self._in_array = path, in_array
        options = "format = 'array'" if in_array else "format = 'newline_delimited', ignore_errors = true"
        self._objects = f"read_json_objects({path_literal(path)}, {options}, hive_partitioning = false)"
        self._find_fields(database, f"LIMIT {SAMPLE_OBJECTS}")
        if not all(matches(name, self.columns) for name in wanted):
            self._find_fields(database, "")
        if not matches(OPERATION, self.columns):  # the first delete may come long after the sample
            self._fields.append((OPERATION,))
            self.columns.append(OPERATION)

    def load(self, database: Database, columns: Sequence[int], originals: bool = False) -> Flaws:
        pointers = ", ".join(literal(_pointer(self._fields[column])) for column in columns)
        chosen = [f"nullif(fields[{index + 1}], '') AS c{index}" for index in range(len(columns))]
        database.execute(f"""
            CREATE TABLE cells AS
            SELECT {", ".join(chosen)}, {"json AS original," if originals else ""}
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

    def _find_fields(self, database: Database, limit: str) -> None:
        (structure,) = first_row(
            database,
            f"""SELECT json_group_structure(json) FROM (FROM {self._objects} {limit})
                WHERE starts_with(json, '{{') AND strlen(json) <= {MAX_LINE_BYTES}
                AND strlen(json) - strlen(translate(json, '{{[', '')) <= 500""",
        )
        self._fields = list(_json_leaves(msgspec.json.decode(structure or "{}")))
        self.columns = [".".join(field) for field in self._fields]


class Parquet:
    decimal_comma = None

    def __init__(self, path: Path, database: Database) -> None:
        self._rows = f"read_parquet({path_literal(path)}, hive_partitioning = false)"
        relation = database.sql(f"FROM {self._rows}")
        self._fields = list(_struct_leaves(list(zip(relation.columns, relation.types, strict=True))))
        self.columns = [".".join(field) for field in self._fields]

    def load(self, database: Database, columns: Sequence[int], originals: bool = False) -> Flaws:
        paths = (".".join(map(identifier, self._fields[column])) for column in columns)
        chosen = ", ".join(f"file.{path} AS c{index}" for index, path in enumerate(paths))
        database.execute(
            f"CREATE TABLE cells AS SELECT {chosen}, NULL::VARCHAR AS flaw FROM {self._rows} file"
        )
        return Flaws()

    def place(self, row: int) -> str:
        return f"row {row + 1}"


def _pointer(field: FieldPath) -> str:
    return "".join("/" + name.replace("~", "~0").replace("/", "~1") for name in field)


def _json_leaves(structure: dict[str, Any], above: FieldPath = ()) -> Iterator[FieldPath]:
    for name, kind in structure.items():
        if isinstance(kind, dict) and len(above) < MAX_DEPTH:
            yield from _json_leaves(kind, (*above, name))
        else:
            yield (*above, name)


def _struct_leaves(children: Sequence[tuple[str, Any]], above: FieldPath = ()) -> Iterator[FieldPath]:
    kind: DuckDBPyType
    for name, kind in children:
        if kind.id == "struct":
            yield from _struct_leaves(kind.children, (*above, name))
        else:
            yield (*above, name)
