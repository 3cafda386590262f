"""CSV, TSV and their kin. Every cell is read as text, since guessed types round numbers and merge ids."""

import itertools
import mmap
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa

from consumers.formats.format import MAX_LINE_BYTES, Chunk, Format, chunk_rows
from consumers.formats.header import Line, find_header, fits, split_lines
from consumers.formats.sql import Database, connect, first_row, literal, path_literal
from incdbscan import InputError
from incdbscan.stream import NameIndex, Wanted

TOTAL = re.compile(r"((grand )?totals?|sum):?\s*", re.IGNORECASE)
FRACTION = re.compile(r"[-+]?\d+[.,]\d+([eE][-+]?\d+)?")
TAIL_BYTES = 1 << 16
TAIL_LINES = 200
CAUSES = {
    "MISSING COLUMNS": "it has fewer cells than the header's {width}",
    "TOO MANY COLUMNS": "it has more cells than the header's {width}",
}


class Delimited(Format):
    typed = False

    def __init__(self, path: Path, name: str, wanted: Sequence[str], scratch: Path) -> None:
        self._path, self._name, self._scratch = path, name, scratch
        self._header = find_header(path, wanted)
        self.columns = self._header.names
        if not NameIndex(self.columns).needed_for(wanted) and any(map(FRACTION.fullmatch, self.columns)):
            raise InputError(f"{name} has no header; add a first line that names its columns")
        self.sample = self._header.sample
        self.decimal = "comma" if self._header.separator == ";" else None

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        chosen, start = NameIndex(self.columns).needed_for(wanted.names) or [0], 0
        with closing(connect(self._scratch)) as database:
            self._load(database, chosen)
            (count,) = first_row(database, "SELECT count(*) FROM cells")
            if count and self._ends_with_total():
                count -= 1
                self.note_flaws(1, f"{self.place(count)} of {self._name}: it is a row of totals")
            for batch in database.sql(f"FROM cells WHERE rowid < {count}").to_arrow_reader(
                chunk_rows(len(chosen))
            ):
                table = pa.table(batch.columns, [self.columns[index] for index in chosen])
                yield Chunk(table, np.arange(start, start := start + len(batch)))

    def _load(self, database: Database, chosen: list[int]) -> None:
        every = [f"cell{index}" for index in range(len(self.columns))]
        # A thread that starts within a quoted cell can take that cell's lines for rows.
        last_quote = self._last_quote()
        database.execute(f"""
            CREATE TABLE cells AS SELECT {", ".join(_trimmed(every[index]) for index in chosen)}
            FROM read_csv(
                {path_literal(self._path)}, auto_detect = false, header = false, hive_partitioning = false,
                columns = {dict.fromkeys(every, "VARCHAR")}, skip = {self._header.last_line},
                delim = {literal(self._header.separator)}, quote = '"', escape = '"', new_line = '\\n',
                max_line_size = {MAX_LINE_BYTES}, store_rejects = true, parallel = {last_quote is None})
            WHERE CASE WHEN {every[chosen[0]]} NOT LIKE ' %' THEN true
                       ELSE trim(concat({", ".join(every)})) != '' END""")
        self._check_rejects(database)
        if last_quote is not None:
            self._refuse_quote_open_at_end(last_quote)

    def place(self, row: int) -> str:
        rows = filter(self._is_row, self._lines())
        found = next(itertools.islice(rows, row, None), None)
        return f"line {self._header.last_line + found.first}" if found else f"row {row + 1}"

    def _lines(self, *appended: str) -> Iterator[Line]:
        """Those below the header. This is slow, and serves only to explain a fault."""
        with self._path.open(encoding="utf-8") as file:
            below = itertools.islice(file, self._header.last_line, None)
            yield from split_lines(itertools.chain(below, appended), self._header.separator)

    def _is_row(self, line: Line) -> bool:
        return fits(line.cells, len(self.columns))

    def _text_before(self, end: int) -> str:
        with self._path.open("rb") as file:
            return file.read(end - file.seek(max(0, end - TAIL_BYTES))).decode(errors="ignore")

    def _last_quote(self) -> int | None:
        with self._path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            position = content.rfind(b'"')
        return None if position < 0 else position

    def _refuse_quote_open_at_end(self, last_quote: int) -> None:
        """DuckDB would drop the rest of the file without a word."""
        before, quote, _ = self._text_before(last_quote + 1).replace('""', "").rpartition('"')
        if quote and before and not before.endswith((self._header.separator, "\n", " ")):
            return  # It cannot open a cell.
        (last,) = deque(self._lines("end"), maxlen=1)
        if last.cells != ["end"]:
            line = self._header.last_line + last.first
            raise InputError(f"line {line} of {self._name}: a quote is not closed")

    def _ends_with_total(self) -> bool:
        """Whether the last row, and no other near it, is labelled as a spreadsheet's sum."""
        tail = self._text_before(self._path.stat().st_size).split("\n")[-TAIL_LINES:]
        lines = list(split_lines(tail, self._header.separator))
        labelled = [line for line in lines if TOTAL.fullmatch(next(filter(None, line.cells)))]
        return bool(labelled) and labelled == lines[-1:] and self._is_row(lines[-1])

    def _check_rejects(self, database: Database) -> None:
        first = r"""SELECT count(DISTINCT line), min(line_byte_position), arg_min(error_type, line)::VARCHAR
                     FROM reject_errors WHERE NOT regexp_full_match(csv_line, '[\s,;|]*')"""
        # No other flaw can be skipped: an open quote takes any number of the rows below it along.
        lines, start, _ = first_row(database, f"{first} AND error_type NOT IN {tuple(CAUSES)}")
        if lines:
            raise InputError(
                f"{self._line_at(start)} of {self._name}: a quote is not closed or has text after it, "
                f"or the line is over {MAX_LINE_BYTES:,} bytes"
            )
        lines, start, kind = first_row(database, first)
        if lines:
            cause = CAUSES[kind].format(width=len(self.columns))
            self.note_flaws(lines, f"{self._line_at(start)} of {self._name}: {cause}")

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
