"""How rows become events."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from consumers.formats.cells import Cells
from consumers.formats.layout import OPERATION, Layout, Request
from consumers.formats.names import column_index, matches
from consumers.formats.rows import Check
from consumers.formats.source import Source
from consumers.pipeline import Events, Fields

REPLACEMENT_CHARACTER = "chr(65533)"  # what staging leaves of a byte that is not UTF-8


def event_names(fields: Fields, extra: Sequence[str] = ()) -> list[str]:
    names = (*fields.features, fields.id, fields.time, fields.key, *extra)
    return [name for name in names if name is not None]


def event_request(layout: Layout, fields: Fields, extra: Sequence[str], file: str) -> Request:
    """The columns that events are made of."""
    named = {name: column_index(name, layout.columns, file) for name in event_names(fields, extra)}
    verbatim = [named[name] for name in (fields.id, fields.key) if name is not None]
    numbers = [named[name] for name in fields.features if name not in (fields.id, fields.key, fields.time)]
    return Request([*named.values(), *matches(OPERATION, layout.columns)[:1]], verbatim, numbers)


def event_values(cells: Cells, fields: Fields) -> tuple[dict[str, str], list[Check]]:
    """The values `feature0`, `feature1`..., `id`, `key`, `time` and `deleted`, and what they must satisfy."""
    values, checks = _features(cells, [cells.named(name) for name in fields.features])
    values["deleted"] = f"lower({cells.operation() or 'NULL'}::VARCHAR) IS NOT DISTINCT FROM 'delete'"
    for value, name in (("id", fields.id), ("key", fields.key)):
        if name is not None:
            cell = cells.named(name)
            values[value] = f"{cell}::VARCHAR"
            unusable = f"coalesce({value}, '') = '' OR contains({value}, {REPLACEMENT_CHARACTER})"
            checks.append(Check(unusable, cell, "is not UTF-8; save the file as UTF-8"))
    if fields.time is not None:
        cell = cells.named(fields.time)
        values["time"] = cells.time(cell)
        checks.append(
            Check(f"time IS NULL AND NOT (deleted AND {cell} IS NULL)", cell, no_time(cells.source))
        )
    return values, checks


def _features(cells: Cells, features: list[str]) -> tuple[dict[str, str], list[Check]]:
    values, checks = {}, []
    spellings = cells.spellings(features)
    for index, cell in enumerate(features):
        value = f"feature{index}"
        if spelling := spellings.get(cell):
            checks.append(Check(spelling.ambiguous, cell, "may have a decimal or a thousands comma"))
        values[value] = spelling.value if spelling else f"try_cast({cell} AS DOUBLE)"
        checks.append(Check(f"NOT deleted AND isfinite({value}) IS NOT TRUE", cell, "is not a finite number"))
    return values, checks


def no_time(source: Source) -> str:
    if source.time_format:
        return f"does not fit --time-format {source.time_format!r}"
    return "is not a time in ISO 8601 or another plain form; give --time-format, such as '%d/%m/%y %H:%M'"


def to_events(batch: pa.RecordBatch, fields: Fields, extra: Sequence[str]) -> Events:
    """`batch` has the values of `event_values`, and `extra0`, `extra1` and so on."""
    points = np.empty((len(batch), len(fields.features)))
    for index in range(len(fields.features)):
        points[:, index] = batch[f"feature{index}"].to_numpy(zero_copy_only=False)
    return Events(
        points,
        batch["position"].to_numpy(),
        ids=batch["id"] if fields.id else None,
        times=to_times(batch["time"]) if fields.time else None,
        keys=batch["key"] if fields.key else None,
        deletes=batch["deleted"].to_numpy(zero_copy_only=False) if batch["deleted"].true_count else None,
        extra={name: batch[f"extra{index}"] for index, name in enumerate(extra)},
    )


def to_times(microseconds: pa.Array) -> NDArray[np.datetime64]:
    times: NDArray[np.datetime64] = microseconds.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
    return times
