"""History, read once and kept for many replays."""

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from consumers.formats.spool import spool
from incdbscan.stream import Events, Times


@dataclasses.dataclass
class Recording:
    """Events whose positions count from 0. The tables are mapped from a file, so they may exceed memory."""

    tables: list[pa.Table]
    widths: list[tuple[int, ...] | None]  # of each table
    count: int = 0
    ticks: int = 0  # among them
    times: Times | None = None

    def __iter__(self) -> Iterator[Events]:
        return self.between(0, self.count)

    def between(self, start: int, stop: int) -> Iterator[Events]:
        first = 0
        for table, widths in zip(self.tables, self.widths, strict=False):
            if (part := table.slice(max(start - first, 0), max(stop - max(start, first), 0))).num_rows:
                yield Events.from_arrow(part.to_batches()[0], widths).with_widths(self.widths[-1])
            first += table.num_rows

    def stop(self) -> None:
        """End the replays that are under way in this process, after their present batch."""
        self.tables.clear()

    def clock(self) -> Times | None:
        """The latest time seen at each event."""
        return None if self.times is None else np.fmax.accumulate(self.times)


def record(batches: Iterable[Events], scratch: Path) -> Recording:
    recording = Recording([], [])

    def numbered(events: Events) -> pa.RecordBatch:
        positions = np.arange(recording.count, recording.count + len(events))
        recording.count += len(events)
        recording.ticks += int(events.ticks.sum())
        recording.widths.append(events.widths)
        return dataclasses.replace(events, positions=positions, extra={}).to_arrow()

    recording.tables = spool(map(numbered, filter(len, batches)), scratch)
    times = [events.times for events in recording if events.times is not None]
    recording.times = np.concatenate(times) if times else None
    return recording
