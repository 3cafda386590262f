from pathlib import Path

import msgspec
import pytest

from consumers.kafka import state
from consumers.kafka.state import FORMAT, JournalEntry, Marker, SnapshotEntry, StateOwner, StoredState
from incdbscan import InputError, Stream
from incdbscan.stream import Events, Settings

SOURCE = StateOwner("group", "events", "0" * 32, 1, None)
# Written by this format's first release. Never write it again: a new format gets a new file.
FIXTURE = Path(__file__).with_name("state-1.msgpack")
ENTRIES = [
    Marker("first"),
    SnapshotEntry(0, {0: 0}, SOURCE, b"an old snapshot"),
    JournalEntry(1, {0: 4}, b"one"),
    SnapshotEntry(1, {0: 4}, SOURCE, b"a snapshot in several chunks"),
    JournalEntry(2, {0: 9}, b"two, in two"),
    Marker("second"),
    JournalEntry(3, {0: 11}, b""),
]


@pytest.fixture
def values():
    return [value for entry in ENTRIES for value in state.encoded(entry, 8)]


def stored(values):
    found = StoredState()
    for value in values:
        found.add(FORMAT, value)
    return found


def test_the_last_whole_snapshot_and_the_journal_after_it_are_kept(values):
    found = stored(values)
    assert found.snapshot.data == b"a snapshot in several chunks"
    assert [entry.data for entry in found.journal] == [b"two, in two", b""]
    assert (found.last_entry().offsets, found.token) == ({0: 11}, "second")


def test_a_deletion_either_spares_the_state_or_is_noticed(values):
    first_chunk = 4
    for start in range(first_chunk + 1):
        assert stored(values[start:]).last_entry().batch == 3
    for start in range(first_chunk + 1, len(values)):
        with pytest.raises(InputError, match="snapshot has been deleted"):
            stored(values[start:]).last_entry()


def test_a_gap_in_the_journal_is_an_error(values):
    with pytest.raises(InputError, match="lacks batch 2"):
        stored(values[:8] + values[10:]).last_entry()


def test_newer_and_damaged_messages_are_refused(values):
    with pytest.raises(InputError, match="newer version"):
        StoredState().add(b"incdbscan-state-2", values[0])
    with pytest.raises(InputError, match="damaged"):
        StoredState().add(FORMAT, values[0][:-1])


def test_format_1_still_opens():
    """Of `run --features x --eps 1.5 --min-samples 3`: a snapshot of 0 1 2 3, a journal of 10 11 12 20."""
    found = StoredState()
    for key, value in msgspec.msgpack.decode(FIXTURE.read_bytes()):
        found.add(key, value)
    stream = Stream.from_bytes(found.snapshot.data, Settings(("x",), 1.5, 3))
    for entry in found.journal:
        stream.process(Events.from_bytes(entry.data))
    assert found.last_entry().offsets == {0: 8}
    assert stream.points()["label"].to_pylist() == [0, 0, 0, 0, 1, 1, 1, -1]
