"""A file of rows, whatever its format."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from consumers.errors import InputError
from consumers.formats.cells import Cells
from consumers.formats.delimited import Delimited
from consumers.formats.events import event_names, event_request, event_values, no_time, to_events, to_times
from consumers.formats.layout import Layout, Request
from consumers.formats.messages import Messages, message_value, to_messages
from consumers.formats.names import column_index
from consumers.formats.nested import JsonObjects, Parquet
from consumers.formats.rows import Check, Rows
from consumers.formats.source import Source
from consumers.formats.sql import Database, connect, explained
from consumers.formats.staging import PARQUET, stage
from consumers.pipeline import Events, Fields

HEAD_BYTES = 1 << 16
NUMERIC_SHARE = 0.99  # a stray "n/a" is a bad row in a numeric column, not a reason to call it text


@contextmanager
def open_table(source: Source) -> Iterator["Table"]:
    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="incdbscan-")))
        yield Table(source, stage(source, scratch), scratch, cleanup)


class Table:
    """It can be read many times. `rows`, `skipped` and `place` speak of the latest reading.

    Each reading checks the whole file before it returns, so a bad row stops a run before it has begun.
    """

    def __init__(self, source: Source, path: Path, scratch: Path, cleanup: ExitStack) -> None:
        self._source, self._path, self._scratch, self._cleanup = source, path, scratch, cleanup
        self.rows: int | None = None
        self.skipped = 0

    def numeric_columns(self) -> list[str]:
        """The named columns that hold a number in nearly every row."""
        with self._reading(()) as (layout, database), database:
            every = range(len(layout.columns))
            cells = Cells(self._source, layout, database, Request(every, numbers=every))
            shares = cells.numeric_shares()
        if not shares:
            raise InputError(f"{self._source.name} has no rows")
        return [name for name, share in shares.items() if name and share >= NUMERIC_SHARE]

    def events(self, fields: Fields, extra: Sequence[str] = ()) -> Iterator[Events]:
        """Batches in the order of a replay: by time if there is one, and otherwise as in the file."""
        if fields.timed and fields.time is None:
            raise InputError("a --window, --warm-up or --episode-gap given as a duration needs --time FIELD")
        with self._reading(event_names(fields, extra)) as (layout, database):
            request = event_request(layout, fields, extra, self._source.name)
            cells = Cells(self._source, layout, database, request)
            values, checks = event_values(cells, fields)
            values |= {f"extra{index}": f"{cells.named(name)}::VARCHAR" for index, name in enumerate(extra)}
            batches = self._batches(cells, values, checks)
        return (to_events(batch, fields, extra) for batch in batches)

    def messages(self, fields: Fields) -> Iterator[Messages]:
        """The same rows in the same order, each as a JSON object with every column."""
        with self._reading(event_names(fields)) as (layout, database):
            request = event_request(layout, fields, (), self._source.name)._replace(originals=True)
            if not isinstance(layout, JsonObjects):
                request = request._replace(columns=range(len(layout.columns)))
            cells = Cells(self._source, layout, database, request)
            values, checks = event_values(cells, fields)
            batches = self._batches(cells, values | {"message": message_value(cells, fields)}, checks)
        return (to_messages(batch, fields) for batch in batches)

    def times(self, names: Sequence[str]) -> NDArray[np.datetime64]:
        """Whole columns of times, as (rows, names)."""
        with self._reading(names) as (layout, database):
            columns = [column_index(name, layout.columns, self._source.name) for name in names]
            cells = Cells(self._source, layout, database, Request(columns))
            named = {f"time{index}": cells.named(name) for index, name in enumerate(names)}
            checks = [Check(f"{value} IS NULL", cell, no_time(self._source)) for value, cell in named.items()]
            batches = self._batches(cells, {value: cells.time(cell) for value, cell in named.items()}, checks)
        return np.hstack([[to_times(batch[value]) for value in named] for batch in batches]).T

    def place(self, position: int) -> str:
        return f"{self._layout.place(position)} of {self._source.name}"

    @contextmanager
    def _reading(self, wanted: Sequence[str]) -> Iterator[tuple[Layout, Database]]:
        database = self._cleanup.enter_context(connect(Path(tempfile.mkdtemp(dir=self._scratch))))
        with explained(self._source.name):
            self._layout = self._detect(database, wanted)
            yield self._layout, database

    def _detect(self, database: Database, wanted: Sequence[str]) -> Layout:
        name = self._source.name
        with self._path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        if head.startswith(PARQUET):
            return Parquet(self._path, database, wanted)
        if b"\0" in head.partition(b"\n")[0]:
            raise InputError(f"{name} is not CSV, JSON Lines or Parquet; if it is text, save it as UTF-8")
        start = b"".join(head.split())
        if not start.strip(b'",;|'):
            raise InputError(f"{name} is empty")
        in_array = start.startswith((b"[{", b"[]"))
        if (
            in_array
            or start.startswith(b"{")
            or name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
        ):
            return JsonObjects(self._path, in_array, database, wanted)
        return Delimited(self._path, name, wanted)

    def _batches(self, cells: Cells, values: dict[str, str], checks: list[Check]) -> Iterator[pa.RecordBatch]:
        rows = Rows(cells, values, checks)
        self.rows, self.skipped = rows.count, rows.skipped
        return rows.batches()
