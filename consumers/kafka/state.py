"""The format of the state topic: snapshots of a shard's stream, and a journal of the events since.

A message's key names the format, and its value is one of the structs below in MessagePack. An entry whose
data is too long for one message follows its leading chunks, in the same transaction.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

from consumers.kafka.messages import Messages
from consumers.kafka.port import Offsets
from incdbscan import InputError

FORMAT = b"incdbscan-state-1"


class StateOwner(msgspec.Struct, frozen=True):
    """Whose state it is, and what its offsets refer to."""

    group: str
    topic: str
    topic_id: str
    partitions: int
    time_format: str | None
    output: str | None = None  # unknown in state topic 1
    table: str | None = None  # the last that it wrote


class Marker(msgspec.Struct, tag="marker"):
    """A take-over. All that earlier owners committed comes before it."""

    token: str


class EntryPart(msgspec.Struct, tag="chunk"):
    data: bytes


class JournalEntry(msgspec.Struct, tag="journal"):
    """The events that one batch applied, in order."""

    batch: int  # counts from 1
    offsets: Offsets  # the next unapplied ones
    data: bytes
    chunks: int = 0


class SnapshotEntry(msgspec.Struct, tag="snapshot"):
    """The stream after a batch."""

    batch: int
    offsets: Offsets
    source: StateOwner
    data: bytes
    chunks: int = 0


_decode = msgspec.msgpack.Decoder(Marker | EntryPart | JournalEntry | SnapshotEntry).decode


def encoded(entry: Marker | JournalEntry | SnapshotEntry, chunk_bytes: int) -> Iterator[bytes]:
    """The values of an entry's messages."""
    if not isinstance(entry, Marker) and len(entry.data) > chunk_bytes:
        *starts, last = range(0, len(entry.data), chunk_bytes)
        for start in starts:
            yield msgspec.msgpack.encode(EntryPart(entry.data[start : start + chunk_bytes]))
        entry = msgspec.structs.replace(entry, data=entry.data[last:], chunks=len(starts))
    yield msgspec.msgpack.encode(entry)


@dataclass
class StoredState:
    """Takes in a state partition's messages in order, and keeps the last whole snapshot and what follows."""

    snapshot: SnapshotEntry | None = None
    journal: list[JournalEntry] = field(default_factory=list)
    token: str | None = None  # of the last marker
    _chunks: list[bytes] = field(default_factory=list)

    def add_all(self, messages: Messages) -> None:
        for key, value in zip(messages.keys, messages.values, strict=True):
            self.add(key, value)

    def add(self, key: bytes | None, value: bytes | None) -> None:
        if key != FORMAT:
            raise InputError(f"a message is not in the format {FORMAT.decode()}; a newer version may know it")
        try:
            entry = _decode(value or b"")
        except msgspec.MsgspecError as error:
            raise InputError(f"a message is damaged ({error})") from error
        if isinstance(entry, Marker):
            self.token = entry.token
        elif isinstance(entry, EntryPart):
            self._chunks.append(entry.data)
        else:
            self._add_entry(entry)

    def last_entry(self) -> JournalEntry | SnapshotEntry:
        """Checks that an unbroken journal leads from a snapshot to it."""
        if self.snapshot is None:
            raise InputError("its snapshot has been deleted")
        entries: list[JournalEntry | SnapshotEntry] = [self.snapshot, *self.journal]
        for batch, entry in enumerate(entries, self.snapshot.batch):
            if entry.batch != batch:
                raise InputError(f"its journal lacks batch {batch}")
        return entries[-1]

    def _add_entry(self, entry: JournalEntry | SnapshotEntry) -> None:
        chunks, self._chunks = self._chunks, []
        if len(chunks) != entry.chunks:  # its start was deleted
            return
        entry.data = b"".join([*chunks, entry.data])
        if isinstance(entry, SnapshotEntry):
            self.snapshot, self.journal = entry, []
        else:
            self.journal.append(entry)
