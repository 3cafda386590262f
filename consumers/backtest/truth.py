"""What really happened: a column that marks anomalous events, or a file of incident periods."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from consumers.event_file import open_events
from consumers.formats.source import Source
from incdbscan import InputError, Ints, Mask
from incdbscan.stream import Events, Fields, Times, shown

NO_INCIDENT = -1
ANOMALOUS = r"^(1([.,]0*)?|true|t|yes|y|anomaly|anomalous|outlier)$"
NORMAL = r"^(0([.,]0*)?|false|f|no|n|normal|inlier|)$"
MAX_PERIODS_BYTES = 10_000_000

Pairs = list[tuple[str | float, str | float]]


@dataclass(frozen=True)
class Truth:
    """Incidents are numbered in the order of their first events. Every event in one is anomalous."""

    incident: Ints  # for each event, its incident or NO_INCIDENT
    starts: Ints  # for each incident, its first event
    from_periods: bool

    @classmethod
    def of(cls, groups: Ints, from_periods: bool) -> "Truth":
        """From any numbering of the incidents."""
        inside = np.flatnonzero(groups != NO_INCIDENT)
        _, firsts, members = np.unique(groups[inside], return_index=True, return_inverse=True)
        incident = np.full(len(groups), NO_INCIDENT)
        incident[inside] = np.argsort(np.argsort(firsts))[members]
        return cls(incident, np.sort(inside[firsts]), from_periods)

    @property
    def anomalous(self) -> Mask:
        anomalous: Mask = self.incident != NO_INCIDENT
        return anomalous


class TruthColumn:
    """Collects the marks batch by batch. An incident is a run of marked events of one key."""

    def __init__(self, name: str, place: Callable[[int], str]) -> None:
        self._name, self._place = name, place
        self._marks: list[Mask] = []
        self._ticks: list[Mask] = []
        self._keys: list[pa.Array] = []

    def add(self, events: Events) -> Events:
        """Takes note of a batch's marks, and hands the batch on."""
        cells = events.extra[self._name].fill_null("").dictionary_encode()
        words, codes = pc.utf8_lower(pc.utf8_trim_whitespace(cells.dictionary)), cells.indices.to_numpy()
        marked, normal = (
            pc.match_substring_regex(words, pattern).to_numpy(zero_copy_only=False)[codes]
            for pattern in (ANOMALOUS, NORMAL)
        )
        if not (marked | normal).all():
            row = int(np.argmin(marked | normal))
            place, cell = self._place(int(events.positions[row])), shown(cells[row].as_py())
            raise InputError(
                f"{place}, column {self._name!r}: {cell} marks neither an anomaly (1, true, yes) "
                "nor a normal event (0, false, no, empty)"
            )
        self._marks.append(marked & ~events.ticks)
        self._ticks.append(events.ticks)
        if events.keys is not None:
            self._keys.append(events.keys.to_arrow().dictionary_encode())
        return events

    def truth(self) -> Truth:
        marks = np.concatenate(self._marks)
        if not marks.any():
            raise InputError(f"the column {self._name!r} marks no event as an anomaly")
        keys = np.zeros(len(marks), np.int32)
        if self._keys:
            keys = pa.chunked_array(self._keys).unify_dictionaries().combine_chunks().indices.to_numpy()
        keys = np.where(np.concatenate(self._ticks), -1, keys)  # a tick interrupts no run
        order = np.argsort(keys, kind="stable")
        continues = np.r_[False, marks[order][:-1] & (np.diff(keys[order]) == 0)]
        runs = np.empty(len(marks), np.int64)
        runs[order] = np.cumsum(~continues)
        return Truth.of(np.where(marks, runs, NO_INCIDENT), from_periods=False)


def truth_from_periods(periods: Times, times: Times) -> Truth:
    """A period includes both its ends. Periods that overlap are one incident."""
    starts, ends = periods[np.argsort(periods[:, 0])].T
    reach = np.maximum.accumulate(ends)
    merged = np.cumsum(np.r_[False, starts[1:] > reach[:-1]])
    latest = np.searchsorted(starts, times, side="right") - 1
    inside = (latest >= 0) & (times <= reach[latest])
    if not inside.any():
        raise InputError(
            f"no event falls in an incident: the events run from {np.nanmin(times)} to {np.nanmax(times)}, "
            f"and the incidents from {starts[0]} to {reach[-1]}"
        )
    return Truth.of(np.where(inside, merged[latest], NO_INCIDENT), from_periods=True)


def read_periods(path: Path, series: str, time_format: str | None) -> Times:
    """Starts and ends, as (periods, 2), from a table with those columns or from JSON pairs."""
    pairs = _json_pairs(path, series)
    if pairs is None:
        periods = _read_table(path, time_format)
    else:
        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder) / path.name
            table.write_bytes(msgspec.json.encode([{"start": start, "end": end} for start, end in pairs]))
            try:
                periods = _read_table(table, time_format)
            except InputError as error:
                raise InputError(str(error).replace(str(table), str(path))) from None
    for start, end in periods[periods[:, 1] < periods[:, 0]]:
        raise InputError(f"{path}: the period that starts at {start} ends before that, at {end}")
    return periods


def _read_table(path: Path, time_format: str | None) -> Times:
    """The periods may be written as the events' times are, or plainly."""
    try:
        with open_events(Source(str(path))) as file:
            columns = (
                file.events(Fields(time=name, timed=True, time_format=time_format))
                for name in ("start", "end")
            )
            ends = [Events.concat(list(batches)) for batches in columns]
        return np.column_stack([np.asarray(events.times)[np.argsort(events.positions)] for events in ends])
    except InputError:
        if time_format is None:
            raise
        return _read_table(path, None)


def _json_pairs(path: Path, series: str) -> Pairs | None:
    """A list of pairs, or such lists by file name, as the Numenta Anomaly Benchmark has them."""
    if path.stat().st_size > MAX_PERIODS_BYTES:
        return None
    try:
        content = path.read_text(encoding="utf-8-sig")
        listed: Pairs | dict[str, Pairs] = msgspec.json.decode(content, type=Pairs | dict[str, Pairs])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    if isinstance(listed, dict):
        found = [pairs for name, pairs in listed.items() if _stem(name) == _stem(series)]
        if len(found) != 1:
            raise InputError(f"{path} has {len(found)} lists of periods for {_stem(series)!r}, and needs one")
        listed = found[0]
    if not listed:
        raise InputError(f"{path} has no periods for {series}")
    return listed


def _stem(name: str) -> str:
    return Path(name.removesuffix(".gz")).stem
