"""Where a shard's records and dead letters go."""

from collections.abc import Callable, Mapping

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from consumers.errors import with_flags
from consumers.kafka.job import Job
from consumers.kafka.messages import Messages
from consumers.kafka.port import MAX_PENDING_SENDS, Writer
from consumers.kafka.topics import TopicLayout
from incdbscan import Records
from incdbscan.stream import EPISODE_KINDS, Refusal

MAX_QUOTED_BYTES = 50_000  # of a bad message's key, and of its value
MESSAGE_OVERHEAD_BYTES = 200


class Output:
    """A shard writes to one partition of each topic, so that a clustering's records are read in order."""

    def __init__(
        self, writer: Writer, job: Job, layout: TopicLayout, shard: int, heartbeat: Callable[[], None]
    ) -> None:
        self._writer, self._job, self._heartbeat = writer, job, heartbeat
        self._max_bytes = layout.max_bytes - MESSAGE_OVERHEAD_BYTES
        self._partitions = {topic: shard % count for topic, count in layout.partition_counts.items()}

    def send_records(self, records: Records) -> None:
        for piece in records.pieces() if len(records) else ():
            self._send_piece(piece)

    def send_table(self, updates: Mapping[bytes, bytes | None]) -> None:
        if self._job.table and updates:
            self._writer.send(
                self._job.table, self._partitions[self._job.table], updates.keys(), updates.values()
            )

    def send_dead_letters(self, messages: Messages, refusals: list[Refusal]) -> None:
        if refusals:
            topic = self._job.dead_letters
            letters = (self._dead_letter(messages, refusal) for refusal in refusals)
            self._writer.send(topic, self._partitions[topic], [None] * len(refusals), letters)

    def _send_piece(self, records: Records) -> None:
        table = pa.table({"key": message_keys(records), "value": records.to_json().cast(pa.large_binary())})
        if self._job.alerts != self._job.output:
            is_alert = pc.equal(records.to_arrow(["type"])[0], "alert")
            self._send(self._job.alerts, table.filter(is_alert))
            table = table.filter(pc.invert(is_alert))
        self._send(self._job.output, table)

    def _send(self, topic: str, table: pa.Table) -> None:
        for part in table.to_batches(MAX_PENDING_SENDS):  # one step may have millions of records
            self._heartbeat()
            keys, values = (column.to_numpy(zero_copy_only=False) for column in part.columns)
            self._writer.send(topic, self._partitions[topic], keys, values)

    def _dead_letter(self, messages: Messages, refusal: Refusal, quoted: int = MAX_QUOTED_BYTES) -> bytes:
        """It quotes less if it would not fit in a message."""
        letter = {
            "kind": refusal.kind,
            "reason": with_flags(refusal.reason),
            "topic": self._job.input,
            "partition": int(messages.partitions[refusal.row]),
            "offset": int(messages.offsets[refusal.row]),
            "key": _quoted(messages.keys[refusal.row], quoted),
            "value": _quoted(messages.values[refusal.row], quoted),
            "bytes": int(messages.sizes[refusal.row]),
        }
        encoded = msgspec.json.encode(letter)
        fits = len(encoded) <= self._max_bytes or not quoted
        return encoded if fits else self._dead_letter(messages, refusal, quoted // 2)


def message_keys(records: Records) -> pa.ChunkedArray:
    """The episode for a record of one, else the id or the label; after the clustering's key, if any."""
    keyed = records.settings.key is not None
    columns = records.to_arrow(["id", "label", *["key"] * keyed])
    keys = pc.coalesce(*(columns[name].cast(pa.string()) for name in ("id", "label")))
    if len(records.of_kind(*EPISODE_KINDS)):
        kinds, episodes = records.to_arrow(["kind", "episode"]).columns
        keys = pc.if_else(
            pc.is_in(kinds, pa.array(EPISODE_KINDS, kinds.type)), episodes.cast(pa.string()), keys
        )
    if keyed:
        keys = pc.binary_join_element_wise(columns["key"].cast(pa.string()), keys, "/")
    return keys.cast(pa.binary())


def _quoted(data: bytes | None, length: int) -> str | None:
    return None if data is None else data[:length].decode(errors="backslashreplace")
