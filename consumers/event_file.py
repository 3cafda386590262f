"""A file as a history of events: read, checked and put in order, all before the first event is used."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from consumers.formats.detection import detect_format
from consumers.formats.format import Chunk, Format, chunk_rows
from consumers.formats.several import Several
from consumers.formats.source import Source
from consumers.formats.spool import spool
from consumers.formats.sql import connect, explained
from consumers.formats.staging import stage
from incdbscan import InputError
from incdbscan.stream import (
    NOT_TEXT,
    AmbiguousTimeError,
    Content,
    EventReader,
    Events,
    Fields,
    NameIndex,
    Wanted,
    column_contents,
    envelope_names,
    infer_formats,
    parts_of,
    position_names,
    property_names,
    row_names,
)

SKIP_ADVICE = "; --skip-bad-rows leaves such rows out"
ENCODING_ADVICE = "; if the file is not in UTF-8, give its --encoding, such as windows-1252"


@contextmanager
def open_events(source: Source) -> Iterator["EventFile"]:
    with ExitStack() as cleanup:
        scratch = cleanup.enter_context(
            tempfile.TemporaryDirectory(prefix="incdbscan-", ignore_cleanup_errors=True)
        )
        yield EventFile(source, Path(scratch), cleanup)


class EventFile:
    """It can be read many times. Its attributes speak of the latest reading."""

    fields: Fields  # with the formats that the rows settled
    period: tuple[np.datetime64, np.datetime64]  # the first and the last time; NaT without times

    def __init__(self, source: Source, scratch: Path, cleanup: ExitStack) -> None:
        self._source, self._scratch, self._cleanup = source, scratch, cleanup
        self._staged: list[tuple[Source, Path, Path]] = []  # each file, its content and its scratch folder
        for path in source.files():
            file, folder = replace(source, path=path, more_paths=()), Path(tempfile.mkdtemp(dir=scratch))
            self._staged.append((file, stage(file, folder), folder))
        self.skip_bad_rows = source.skip_bad_rows
        self.rows: int | None = None
        self.skipped = 0

    def contents(self) -> dict[str, Content]:
        """What each column holds. One whose name is repeated cannot be read, so it holds nothing."""
        chunks = self.load(Wanted(()), self._all_names, arrays=True)
        if not chunks:
            raise InputError(f"{self._source.name} has no rows")
        names = self._field_names()
        distinct = [name for name in names if self.format.columns.count(name) < 2]
        found = column_contents([chunk.table for chunk in chunks], distinct, self.format.decimal)
        return {name: found.get(name, Content("repeated", 0.0)) for name in names}

    def _all_names(self) -> list[str]:
        names = self._field_names()
        parts = [part for name in names if name.endswith("geometry") for part in position_names(name)]
        return [*self.format.columns, *names, *parts]

    def _field_names(self) -> list[str]:
        """As a user would give them. A GeoJSON geometry is named as a whole too."""
        names = property_names(row_names(self.format.columns) or self.format.columns)
        wholes = [name.removesuffix(".type") for name in names if name.endswith("geometry.type")]
        inner = [f"{name}.coordinates" for name in names if name == "geometry"]
        return [name for name in dict.fromkeys([*wholes, *names, *inner]) if name and name != "geometry.type"]

    def events(self, fields: Fields) -> Iterator[Events]:
        """Batches in the order of a replay: by time if there is one, and otherwise as in the file."""
        return self.events_in(self.load(fields.wanted), fields)

    def load(
        self, wanted: Wanted, everything: Callable[[], Sequence[str]] = tuple, arrays: bool = False
    ) -> list[Chunk]:
        """The cells of the named columns, and of those that `everything` names once the format is known."""
        with explained(self._source.name):
            self.format = self._detect(wanted.names)
            names = tuple(dict.fromkeys([*wanted.names, *everything()]))
            chunks = self.format.chunks(
                wanted._replace(names=names, arrays=names if arrays else wanted.arrays)
            )
            kept = spool(
                (part for table, rows in chunks for part in (table, pa.table([rows], [""]))), self._scratch
            )
        return [
            Chunk(table, rows[0].to_numpy())
            for table, rows in zip(kept[::2], kept[1::2], strict=True)
            if len(rows)
        ]

    def _detect(self, wanted: Sequence[str]) -> Format:
        files = []
        for file, path, folder in self._staged:
            with explained(file.name):
                files.append(detect_format(path, file, wanted, folder))
        return files[0] if files[0].name == self._source.name else Several(files, self._source.name)

    def events_in(
        self, chunks: list[Chunk], fields: Fields, extra: Callable[[pa.Table, Events], pa.Array] | None = None
    ) -> Iterator[Events]:
        """`extra` gives a further column of that name, from a chunk's cells and the events in them."""
        if self.format.lists_all_columns:
            self._require_columns(fields)
        reader = EventReader(self._infer_formats(chunks, fields))
        self.fields, self.rows, self.skipped = reader.fields, 0, self.format.flaws
        self._first_problem, self._in_order = self.format.first_flaw, True
        with explained(self._source.name):
            tables = spool(self._read(chunks, reader, extra), self._scratch)
        self._refuse_if_unusable()
        batches = [batch for table in tables for batch in table.to_batches()]
        if self._in_order:
            return (Events.from_arrow(batch, reader.widths) for batch in batches)
        return self._sorted(batches, reader.widths)

    def place(self, position: int) -> str:
        file, row = self.format.file_of(position)
        return f"{file.place(row)} of {file.name}"

    def _infer_formats(self, chunks: list[Chunk], fields: Fields) -> Fields:
        try:
            return infer_formats(
                [chunk.table for chunk in chunks],
                fields,
                self.format.decimal,
                self._source.name,
                self.format.sample,
            )
        except AmbiguousTimeError as error:
            position = np.concatenate([chunk.rows for chunk in chunks])[error.row]
            raise InputError(f"{self.place(position)}: {error}") from None

    def _read(
        self, chunks: list[Chunk], reader: EventReader, extra: Callable[[pa.Table, Events], pa.Array] | None
    ) -> Iterator[pa.RecordBatch]:
        """The events, each with the `order` to sort it by. A delete without a time follows all rows above."""
        earliest, waiting = np.datetime64("NaT", "us"), []
        latest = earliest
        for table, rows in chunks:
            file = self.format.file_of(rows[0])[0]
            events, refusals = reader.read(table, source=file.name, typed=not file.text_only)
            if refusals and not self._first_problem:
                self._first_problem = f"{self.place(rows[refusals[0].row])}: {refusals[0].reason}"
            self.rows, self.skipped = (self.rows or 0) + len(events), self.skipped + len(refusals)
            carried = {**events.extra, "": extra(table, events)} if extra else events.extra
            waiting.append(replace(events, positions=rows[events.positions], extra=carried))
            while waiting and (
                reader.widths or rows is chunks[-1].rows
            ):  # until then, their shape is unknown
                batch, times = waiting[0].with_widths(reader.widths).to_arrow(), waiting.pop(0).times
                if times is not None and len(times):
                    so_far = np.fmax.accumulate(np.append(latest, times))[1:]
                    order, latest = np.where(np.isnat(times), so_far, times).view(np.int64), so_far[-1]
                    earliest = np.fmin.reduce(times, initial=earliest)
                    self._in_order &= bool((order == so_far.view(np.int64)).all())
                    batch = batch.append_column("order", pa.array(order))
                yield batch
        self.period = earliest, latest

    def _sorted(self, batches: list[pa.RecordBatch], widths: tuple[int, ...] | None) -> Iterator[Events]:
        """DuckDB sorts on disk what does not fit in its share of memory."""
        database = self._cleanup.enter_context(closing(connect(self._scratch)))
        table = pa.Table.from_batches([batch for batch in batches if len(batch)])
        with explained(self._source.name):
            rows = database.from_arrow(table.rename_columns([f"c{at}" for at in range(table.num_columns)]))
            ordered = rows.order(f"c{table.num_columns - 1}, c{table.column_names.index('positions')}")
            for batch in ordered.to_arrow_reader(chunk_rows(sum(widths or ()))):
                yield Events.from_arrow(batch.rename_columns(table.column_names), widths)

    def _require_columns(self, fields: Fields) -> None:
        columns = self.format.columns
        outer = [name.rpartition(".")[0] for name in columns] if fields.position else []
        names = [*columns, *envelope_names(columns), *self._field_names(), *outer]
        known = NameIndex(names, self._source.name)
        for name in fields.required if columns else ():
            parts = parts_of(name) if name == fields.time and not known.alike(name) else []
            if absent := [part for part in parts or [name] if not known.needed_for([part])]:
                advice = ENCODING_ADVICE if NOT_TEXT in "".join(columns) else self.format.header_advice
                raise InputError(f"{known.missing(absent[0])}{advice}")

    def _refuse_if_unusable(self) -> None:
        name = self._source.name
        if "not UTF-8" in self._first_problem and not self._source.encoding:
            self._first_problem += ENCODING_ADVICE
        if self.skipped and not self.rows:
            self._require_columns(self.fields)
            raise InputError(f"{self._first_problem} (no row can be used)")
        if self.skipped and not self.skip_bad_rows:
            more = f" ({self.skipped:,} bad rows in all)" if self.skipped > 1 else ""
            raise InputError(self._first_problem + more + SKIP_ADVICE)
        if not self.rows:
            raise InputError(f"{name} has no rows")
