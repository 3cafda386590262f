"""How rows become JSON objects that read back as the same events."""

from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from consumers.formats.cells import Cells
from consumers.formats.events import to_times
from consumers.formats.layout import OPERATION
from consumers.formats.numbers import Spelling
from consumers.formats.sql import literal
from consumers.pipeline import Fields

JSON_NUMBER = r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d\d?)?"


class Messages(NamedTuple):
    """A JSON object for each row, with its id, key and time where those fields are named."""

    values: list[bytes]
    ids: list[bytes] | None
    keys: list[bytes] | None
    times: NDArray[np.datetime64] | None


def message_value(cells: Cells, fields: Fields) -> str:
    """SQL for a row's object, over the values of `event_values`.

    The named fields take the user's spelling of their name and the value that a replay reads.
    """
    named = {
        name: _cell_value(f"feature{index}", "double", None) for index, name in enumerate(fields.features)
    }
    iso_time = "to_json(strftime(make_timestamp(time), '%Y-%m-%dT%H:%M:%S.%fZ'))"
    for name, value in ((fields.id, "to_json(id)"), (fields.key, "to_json(key)"), (fields.time, iso_time)):
        if name is not None:
            named[name] = value
    if "original" in cells.kinds:
        patched = f"json_merge_patch(original, {_object(named)})" if named else "original"
        deleting = _object({OPERATION: "to_json('delete')"})
        return f"(CASE WHEN deleted THEN json_merge_patch({patched}, {deleting}) ELSE {patched} END)::VARCHAR"
    if operation := cells.operation():
        named[OPERATION] = f"to_json(CASE WHEN deleted THEN 'delete' ELSE {operation}::VARCHAR END)"
    replaced = {cells.named(name) for name in named}
    others = [cell for cell, name in cells.names.items() if name and cell not in replaced]
    spellings = cells.spellings(others)
    members = {
        cells.names[cell]: _cell_value(cell, cells.kinds[cell], spellings.get(cell)) for cell in others
    }
    return _object(members | named)


def to_messages(batch: pa.RecordBatch, fields: Fields) -> Messages:
    def encoded(name: str) -> list[bytes]:
        values: list[bytes] = batch[name].cast(pa.large_binary()).to_pylist()
        return values

    return Messages(
        encoded("message"),
        encoded("id") if fields.id else None,
        encoded("key") if fields.key else None,
        to_times(batch["time"]) if fields.time else None,
    )


def _cell_value(cell: str, kind: str, spelling: Spelling | None) -> str:
    """A number keeps its spelling where JSON allows it, since it may be an id: 1.10 is not 1.1."""
    if kind in ("float", "double"):
        return f"CASE WHEN isfinite({cell}) THEN to_json({cell}::DOUBLE) END"
    if spelling is None:
        return f"to_json({cell})"
    value = spelling.value
    return f"""CASE WHEN {value} IS DISTINCT FROM try_cast({cell} AS DOUBLE) AND isfinite({value})
                    THEN ({value})::VARCHAR
                    WHEN regexp_full_match({cell}, '{JSON_NUMBER}') THEN {cell}
                    ELSE to_json({cell})::VARCHAR END"""


def _object(members: dict[str, str]) -> str:
    """Joined as text, since DuckDB's JSON functions respell numbers."""
    parts = (
        f"{literal(msgspec.json.encode(name).decode() + ':')} || coalesce(({value})::VARCHAR, 'null')"
        for name, value in members.items()
    )
    return f"concat('{{', concat_ws(',', {', '.join(parts)}), '}}')"
