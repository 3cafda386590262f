"""Several files, read one after the other as if they were one."""

import bisect
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from consumers.formats.format import Chunk, Format
from consumers.formats.sql import explained
from incdbscan.stream import Wanted

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Several(Format):
    """A folder named as in Hive, such as `site=north`, gives the files in it a column that they lack."""

    def __init__(self, files: Sequence[Format], name: str) -> None:
        self.name, self._files, self._starts = name, files, [0]
        self.partitions = list(dict.fromkeys(name for file in files for name in _partitions(file)))
        self.columns = list(
            dict.fromkeys([*(name for file in files for name in file.columns), *self.partitions])
        )
        self.lists_all_columns = all(file.lists_all_columns for file in files)
        self.text_only = any(file.text_only for file in files)
        self.decimal = files[0].decimal if len({file.decimal for file in files}) == 1 else None
        self.sample = next((file.sample for file in files if file.sample), ())

    @property
    def everything(self) -> list[str]:
        return list(dict.fromkeys(name for file in self._files for name in file.everything))

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        for file in self._files:
            start = end = self._starts[-1]
            with explained(file.name):
                for table, rows in file.chunks(wanted):
                    end = int(rows.max(initial=-1)) + start + 1 if len(rows) else end
                    yield Chunk(_with_partitions(table, file), rows + start)
            self._starts.append(end)
            self.note_flaws(file.flaws, file.first_flaw)

    def file_of(self, row: int) -> tuple[Format, int]:
        at = bisect.bisect(self._starts, row) - 1
        return self._files[at], row - self._starts[at]


def _partitions(file: Format) -> dict[str, str]:
    pairs = (folder.split("=", 1) for folder in Path(file.name).parts[:-1] if "=" in folder)
    return {unquote(name): unquote(value) for name, value in pairs if unquote(name) not in file.columns}


def _with_partitions(table: pa.Table, file: Format) -> pa.Table:
    for name, value in _partitions(file).items():
        column = pa.repeat(pa.scalar(None if value == HIVE_NULL else value, pa.large_string()), len(table))
        if name in table.schema.names:  # JSON gives every name that is asked for
            column = pc.coalesce(table[name].cast(column.type), column)
            table = table.drop_columns(name)
        table = table.append_column(name, column)
    return table
