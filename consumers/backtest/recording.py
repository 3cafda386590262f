"""History, read once and kept for many replays."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from consumers.pipeline import Events
from consumers.pipeline.events import Times


@dataclasses.dataclass(frozen=True)
class Recording:
    """Events whose positions count from 0. The batches are mapped from a file, so they may exceed memory."""

    batches: list[pa.Buffer]
    count: int
    times: Times | None

    def __iter__(self) -> Iterator[Events]:
        return map(Events.from_bytes, self.batches)

    def stop(self) -> None:
        """End the replays that are under way in this process, after their present batch."""
        self.batches.clear()

    def clock(self) -> Times | None:
        """The latest time seen at each event."""
        return None if self.times is None else np.fmax.accumulate(self.times)


def record(batches: Iterable[Events], path: Path) -> Recording:
    offsets, times, count = [0], [], 0
    with path.open("wb") as file:
        for events in filter(len, batches):
            positions = np.arange(count, count + len(events))
            file.write(dataclasses.replace(events, positions=positions).to_bytes())
            offsets.append(file.tell())
            count += len(events)
            if events.times is not None:
                times.append(events.times)
    with pa.memory_map(str(path)) as mapped:
        buffers = [mapped.read_buffer(end - start) for start, end in itertools.pairwise(offsets)]
    return Recording(buffers, count, np.concatenate(times) if times else None)
