"""CSV, TSV and their kin. Every cell is read as text, since guessed types round numbers and merge ids."""

import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from consumers.errors import InputError
from consumers.files.header import Line, find_header, fits, split_lines
from consumers.files.layout import MAX_LINE_BYTES, Flaws, Request
from consumers.files.sql import Database, first_row, literal, path_literal

TOTAL = re.compile(r"((grand )?totals?|sum):?\s*", re.IGNORECASE)
TAIL_BYTES = 1 << 16
TAIL_LINES = 200
CAUSES = {
    "MISSING COLUMNS": "it has fewer cells than the header's {width}",
    "TOO MANY COLUMNS": "it has more cells than the header's {width}",
    "UNQUOTED VALUE": "a quote is not closed, or text follows it",
    "LINE SIZE OVER MAXIMUM": f"it is longer than {MAX_LINE_BYTES:,} bytes",
}


class Delimited:
    def __init__(self, path: Path, name: str, wanted: Sequence[str]) -> None:
        self._path, self._name = path, name
        self._header = find_header(path, wanted)
        self.columns = self._header.names
        self.decimal_comma = True if self._header.separator == ";" else None

    def load(self, database: Database, request: Request) -> Flaws:
        every = [f"cell{index}" for index in range(len(self.columns))]
        numbers = set(request.numbers)
        chosen = [
            f"{every[column] if column in numbers else _trimmed(every[column])} AS c{index}"
            for index, column in enumerate(request.columns)
        ]
        database.execute(f"""
            CREATE TABLE cells AS SELECT {", ".join(chosen)}, NULL::VARCHAR AS flaw
            FROM read_csv(
                {path_literal(self._path)}, auto_detect = false, header = false, hive_partitioning = false,
                columns = {dict.fromkeys(every, "VARCHAR")}, skip = {self._header.last_line},
                delim = {literal(self._header.separator)}, quote = '"', escape = '"', new_line = '\\n',
                max_line_size = {MAX_LINE_BYTES}, store_rejects = true)
            WHERE CASE WHEN {every[request.columns[0]]} NOT LIKE ' %' THEN true
                       ELSE trim(concat({", ".join(every)})) != '' END""")
        if self._ends_with_total():
            last = "(SELECT max(rowid) FROM cells)"
            database.execute(f"UPDATE cells SET flaw = 'it is a row of totals' WHERE rowid = {last}")
        return self._flaws(database)

    def place(self, row: int) -> str:
        with self._path.open(encoding="utf-8") as file:
            below = itertools.islice(file, self._header.last_line, None)
            rows = (line for line in split_lines(below, self._header.separator) if self._is_row(line))
            found = next(itertools.islice(rows, row, None), None)
        return f"line {self._header.last_line + found.first}" if found else f"row {row + 1}"

    def _is_row(self, line: Line) -> bool:
        return fits(line.cells, len(self.columns))

    def _ends_with_total(self) -> bool:
        """Whether the last row, and no other near it, is labelled as a spreadsheet's sum."""
        with self._path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
            tail = file.read().decode(errors="ignore").split("\n")
        lines = list(split_lines(tail[-TAIL_LINES:], self._header.separator))
        labelled = [line for line in lines if TOTAL.fullmatch(next(filter(None, line.cells)))]
        return bool(labelled) and labelled == lines[-1:] and self._is_row(lines[-1])

    def _flaws(self, database: Database) -> Flaws:
        database.execute(r"""
            CREATE VIEW flaws AS
            SELECT min(line_byte_position) AS start, min(error_type)::VARCHAR AS kind, min(csv_line) AS text
            FROM reject_errors WHERE NOT regexp_full_match(csv_line, '[\s,;|]*') GROUP BY line""")
        # Skipping such a line would silently take the rows below it along.
        swallowing = first_row(
            database,
            """SELECT start FROM flaws WHERE kind IN ('UNQUOTED VALUE', 'LINE SIZE OVER MAXIMUM')
               AND contains(trim(text, chr(10)), chr(10)) ORDER BY start LIMIT 1""",
        )
        if swallowing:
            raise InputError(f"{self._line_at(*swallowing)} of {self._name}: a quote is not closed")
        lines, start, kind = first_row(
            database, "SELECT count(*), min(start), arg_min(kind, start) FROM flaws"
        )
        if not lines:
            return Flaws()
        return Flaws(
            lines, self._line_at(start), CAUSES.get(kind, kind.lower()).format(width=len(self.columns))
        )

    def _line_at(self, start: int) -> str:
        """DuckDB's own numbers leave out quoted line breaks. Its `start` counts bytes from 1."""
        with self._path.open("rb") as file:
            return next(
                f"line {number}"
                for number, line in enumerate(file, 1)
                if file.tell() >= start and line != b"\n"
            )


def _trimmed(cell: str) -> str:
    """NULL if only spaces are there. Looking first is several times faster than trimming every cell."""
    return f"CASE WHEN {cell} LIKE ' %' OR {cell} LIKE '% ' THEN nullif(trim({cell}), '') ELSE {cell} END"
