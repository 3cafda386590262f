"""CSV, TSV and their kin. Every cell is read as text, since guessed types round numbers and merge ids."""

import csv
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
from consumers.formats.header import (
    NUMBER,
    SEPARATORS,
    Header,
    Line,
    find_header,
    fits,
    read_head,
    split_lines,
)
from consumers.formats.source import Source
from consumers.formats.sql import Database, connect, first_row, literal, path_literal
from incdbscan import InputError
from incdbscan.stream import NameIndex, Wanted

TOTAL = re.compile(r"((grand )?totals?|sum):?\s*", re.IGNORECASE)
FRACTION = re.compile(r"[-+]?\d+[.,]\d+([eE][-+]?\d+)?")
PADDING = re.compile(r'("[^"]*")|^ +| +$|( ) +')
NO_HEADER_ADVICE = "if its first row is data, give --no-header, and name the columns 0, 1 and so on"
TAIL_BYTES = 1 << 16
TAIL_LINES = 200
CAUSES = {
    "MISSING COLUMNS": "it has fewer cells than the header's {width}",
    "TOO MANY COLUMNS": "it has more cells than the header's {width}",
}


class Delimited(Format):
    text_only = True

    def __init__(
        self, path: Path, source: Source, wanted: Sequence[str], scratch: Path, separators: str = SEPARATORS
    ) -> None:
        self._path, self.name, self._scratch = path, source.name, scratch
        head = read_head(path)
        header = find_header(head, () if source.no_header else wanted, separators)
        self._separator, self.columns, self._skipped = header.separator, header.names, header.line.last
        self.sample = [cell for line in (header.line, *header.below) for cell in line.cells]
        self.decimal = "comma" if header.separator == ";" else None
        if source.no_header or _is_data(header, wanted, self.name):
            self.columns = list(map(str, range(len(header.names))))
            self._skipped = (_first_full_row(head, header) if source.no_header else header.line).first - 1
            self.header_advice = "; it has no header, so they are numbered"
        elif any(map(NUMBER.fullmatch, header.names)):
            self.header_advice = f"; {NO_HEADER_ADVICE}"
        if header.separator == " " and _is_aligned(head, header):
            self._path = _with_single_spaces(path, scratch / "unaligned")

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        chosen, start = NameIndex(self.columns).needed_for(wanted.names) or [0], 0
        with closing(connect(self._scratch)) as database:
            self._load(database, chosen)
            (count,) = first_row(database, "SELECT count(*) FROM cells")
            if count and self._ends_with_total():
                count -= 1
                self.note_flaws(1, f"{self.place(count)} of {self.name}: it is a row of totals")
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
                columns = {dict.fromkeys(every, "VARCHAR")}, skip = {self._skipped},
                delim = {literal(self._separator)}, quote = '"', escape = '"', new_line = '\\n',
                max_line_size = {MAX_LINE_BYTES}, store_rejects = true, parallel = {last_quote is None})
            WHERE CASE WHEN {every[chosen[0]]} NOT LIKE ' %' THEN true
                       ELSE trim(concat({", ".join(every)})) != '' END""")
        self._check_rejects(database)
        if last_quote is not None:
            self._refuse_quote_open_at_end(last_quote)

    def place(self, row: int) -> str:
        rows = filter(self._is_row, self._lines())
        found = next(itertools.islice(rows, row, None), None)
        return f"line {self._skipped + found.first}" if found else f"row {row + 1}"

    def _lines(self, *appended: str) -> Iterator[Line]:
        """Those below the header. This is slow, and serves only to explain a fault."""
        with self._path.open(encoding="utf-8") as file:
            below = itertools.islice(file, self._skipped, None)
            yield from split_lines(itertools.chain(below, appended), self._separator)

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
        if quote and before and not before.endswith((self._separator, "\n", " ")):
            return  # It cannot open a cell.
        (last,) = deque(self._lines("end"), maxlen=1)
        if last.cells != ["end"]:
            line = self._skipped + last.first
            raise InputError(f"line {line} of {self.name}: a quote is not closed")

    def _ends_with_total(self) -> bool:
        """Whether the last row, and no other near it, is labelled as a spreadsheet's sum."""
        tail = self._text_before(self._path.stat().st_size).split("\n")[-TAIL_LINES:]
        lines = list(split_lines(tail, self._separator))
        labelled = [line for line in lines if TOTAL.fullmatch(next(filter(None, line.cells)))]
        return bool(labelled) and labelled == lines[-1:] and self._is_row(lines[-1])

    def _check_rejects(self, database: Database) -> None:
        first = r"""SELECT count(DISTINCT line), min(line_byte_position), arg_min(error_type, line)::VARCHAR
                     FROM reject_errors WHERE NOT regexp_full_match(csv_line, '[\s,;|]*')"""
        # No other flaw can be skipped: an open quote takes any number of the rows below it along.
        lines, start, _ = first_row(database, f"{first} AND error_type NOT IN {tuple(CAUSES)}")
        if lines:
            raise InputError(
                f"{self._line_at(start)} of {self.name}: a quote is not closed or has text after it, "
                f"or the line is over {MAX_LINE_BYTES:,} bytes"
            )
        lines, start, kind = first_row(database, first)
        if lines:
            cause = CAUSES[kind].format(width=len(self.columns))
            self.note_flaws(lines, f"{self._line_at(start)} of {self.name}: {cause}")

    def _line_at(self, start: int) -> str:
        """DuckDB's own numbers leave out quoted line breaks. Its `start` counts bytes from 1."""
        with self._path.open("rb") as file:
            return next(
                f"line {number}"
                for number, line in enumerate(file, 1)
                if file.tell() >= start and line != b"\n"
            )


def _is_data(header: Header, wanted: Sequence[str], name: str) -> bool:
    """Whether the row that looks most like a header is none. Raises if it could well be either."""
    numbers = list(map(str, range(len(header.names))))
    if NameIndex(header.names).needed_for(set(wanted).difference(numbers)):
        return False
    if any(map(FRACTION.fullmatch, header.names)):
        return True
    cells = list(filter(None, header.names))
    counts_up = cells in (numbers[: len(cells)], [*numbers[1:], str(len(numbers))][: len(cells)])
    if all(map(NUMBER.fullmatch, cells)) and not counts_up:
        raise InputError(f"{name} starts with numbers, which may be names; {NO_HEADER_ADVICE}")
    return False


def _first_full_row(head: list[str], header: Header) -> Line:
    """Without a header, a wordy row further down is data like those above it."""
    above = split_lines(head[: header.line.last], header.separator)
    return next((line for line in above if len(line.cells) == len(header.line.cells)), header.line)


def _is_aligned(head: list[str], header: Header) -> bool:
    """Whether spaces pad the cells. If each space parts two cells, a run of them holds empty ones."""
    rows = [head[line.first - 1].rstrip("\n") for line in header.below]
    return any(len(cells) != len(header.names) for cells in csv.reader(rows, delimiter=" "))


def _with_single_spaces(path: Path, copy: Path) -> Path:
    with path.open(encoding="utf-8") as lines, copy.open("w", encoding="utf-8", newline="\n") as target:
        target.writelines(PADDING.sub(r"\1\2", line) for line in lines)
    return copy


def _trimmed(cell: str) -> str:
    """NULL if only spaces are there. Looking first is several times faster than trimming every cell."""
    return f"CASE WHEN {cell} LIKE ' %' OR {cell} LIKE '% ' THEN nullif(trim({cell}), '') ELSE {cell} END"
