"""Tables as CSV or TSV that is safe to open in a spreadsheet."""

from collections.abc import Callable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from incdbscan.stream import is_array, is_text

FORMULA_START = r"^\s*[-=+@]|^[\t\r]"
PLAIN_NUMBER = r"^[-+]?\d+(\.\d+)?([eE][-+]?\d+)?$"
LONGEST_LIST = 3  # of those whose type has no length: `why`


def delimited_writer(stream: IO[bytes], schema: pa.Schema, separator: str) -> Callable[[pa.Table], None]:
    """Writes the header, and returns a function for the rows."""
    names = list(_flat(schema.empty_table()))
    _write(stream, [pa.array([name]) for name in names], separator)
    return lambda table: _write(stream, list(_flat(table).values()), separator)


def _flat(table: pa.Table) -> dict[str, pa.Array]:
    pairs = zip(table.column_names, table.columns, strict=True)
    return dict(leaf for name, column in pairs for leaf in _leaves(name, column.combine_chunks()))


def _leaves(name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """Nested fields become columns such as `centroid.lat` and `why.0.feature`."""
    if pa.types.is_struct(column.type):
        for field, inner in zip(column.type, column.flatten(), strict=True):
            yield from _leaves(f"{name}.{field.name}", inner)
    elif is_array(column.type):
        lengths, elements = pc.list_value_length(column).fill_null(0).to_numpy(), column.flatten()
        starts = np.cumsum(lengths) - lengths
        for at in range(getattr(column.type, "list_size", LONGEST_LIST)):
            yield from _leaves(f"{name}.{at}", elements.take(pa.array(starts + at, mask=lengths <= at)))
    else:
        yield name, column


def _write(stream: IO[bytes], columns: list[pa.Array], separator: str) -> None:
    columns = list(map(_as_cells, columns))
    texts = [column for column in columns if is_text(column.type)]
    # Arrow quotes all text or none.
    quoted = any(pc.match_substring_regex(text, r'[,;"\t\r\n]').true_count for text in texts)
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="needed" if quoted else "none"
    )
    pyarrow.csv.write_csv(pa.table(columns, names=[""] * len(columns)), stream, options)


def _as_cells(column: pa.Array) -> pa.Array:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if not is_text(column.type.value_type if pa.types.is_dictionary(column.type) else column.type):
        return column
    text = column.cast(pa.large_string())
    risky = pc.match_substring_regex(text, FORMULA_START)
    if not risky.true_count:
        return text
    risky = pc.and_not(risky, pc.match_substring_regex(text, PLAIN_NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)
