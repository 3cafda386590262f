"""The compacted topic of `--table`: each live cluster's latest summary, in its shard's partition."""

import time
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from consumers.kafka.output import message_keys
from consumers.kafka.port import Client
from consumers.kafka.topics import read_partition
from incdbscan import Records, Stream

Updates = dict[bytes, bytes | None]  # by message key; None is a tombstone

PAUSE_SECONDS = 1
MAX_TIME_SHARE = 0.25  # of a shard's time, for summaries of very large clusters


class Table:
    """It starts from what the topic holds, so it mends whatever the last owner left unwritten."""

    def __init__(self, client: Client, topic: str, shard: int, heartbeat: Callable[[], None]) -> None:
        self._written: dict[bytes, int] = {}  # the hash of each value
        with read_partition(client, topic, shard) as batches:
            for messages in batches:
                heartbeat()
                self._note(dict(zip(messages.keys, messages.values, strict=True)))
        self._to_drop = set(self._written)  # unless the next summaries have them
        self._stale, self._due_at = True, 0.0

    def observe(self, records: Records) -> None:
        self._stale |= len(records.steps) > 0
        if len(records.of_kind("merged", "died")):
            clusters = records.only("clusters")
            closed = pc.is_in(clusters.to_arrow(["kind"])[0], pa.array(["merged", "died"], pa.large_string()))
            self._to_drop.update(self._written.keys() & message_keys(clusters).filter(closed).to_pylist())

    def updates(self, stream: Stream, last: bool = False) -> Updates:
        """What to write now. It counts as written, since a shard ends if its transaction fails."""
        began = time.monotonic()
        if not (self._stale and (last or began >= self._due_at)):
            return {}
        summaries = stream.summaries(updates=True)
        large = pc.greater_equal(summaries.to_arrow(["size"])[0], stream.settings.min_size).combine_chunks()
        values = pc.if_else(large, summaries.to_json().cast(pa.large_binary()), None).to_pylist()
        latest = dict.fromkeys(sorted(self._to_drop)) | dict(
            zip(message_keys(summaries).to_pylist(), values, strict=True)
        )
        updates = {
            key: value for key, value in latest.items() if self._written.get(key) != (value and hash(value))
        }
        self._note(updates)
        self._to_drop, self._stale = set(), False
        self._due_at = began + max(PAUSE_SECONDS, (time.monotonic() - began) / MAX_TIME_SHARE)
        return updates

    def _note(self, updates: Updates) -> None:
        for key, value in updates.items():
            if key and value:
                self._written[key] = hash(value)
            else:
                self._written.pop(key, None)
