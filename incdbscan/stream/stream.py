"""The public stream: events in, records out."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from incdbscan.engine import saving
from incdbscan.engine.arrays import NO_BYTES
from incdbscan.engine.interrupts import Guard
from incdbscan.engine.kernels.containers import NONE
from incdbscan.errors import InputError
from incdbscan.files import replace_file
from incdbscan.model import IncrementalDBSCAN
from incdbscan.stream import config, live_state, restoring, snapshot
from incdbscan.stream.baseline import Baseline
from incdbscan.stream.columns import to_column
from incdbscan.stream.debezium import OPERATION
from incdbscan.stream.events import Events, Refusal, Times
from incdbscan.stream.fields import EventReader, read_text
from incdbscan.stream.kernels.state import OUTAGE, RECONFIGURE, SILENCE
from incdbscan.stream.processing import PORTION_COORDINATES, PORTION_EVENTS, Details, Processor, Situation
from incdbscan.stream.records import Records
from incdbscan.stream.settings import Settings
from incdbscan.stream.stats import Stats
from incdbscan.stream.stepper import Stepper
from incdbscan.stream.texts import Texts
from incdbscan.stream.validation import WallClock

REPLAY_RECORDS = 1 << 15


class Stream:
    """Clusters events by their fields, and returns records of what changed and what deserves an alert.

    >>> stream = Stream(features="x", eps=1, min_samples=2, id="name", emit="clusters")
    >>> list(stream.process([{"name": "a", "x": 0}, {"name": "b", "x": 1}]))
    ... # doctest: +NORMALIZE_WHITESPACE
    [{'type': 'cluster', 'step': 1, 'kind': 'born', 'label': 0, 'other': None, 'size': 2,
      'centroid': {'x': 0.5}}]

    The settings have the names and values of a config file. Records follow from the accepted events alone:
    not from how they are cut into calls, nor from a save and load. Threads may share a stream.
    """

    def __init__(self, settings: Settings | None = None, /, **given: Any) -> None:
        self.settings = settings = config.make_settings(given) if settings is None else settings
        self.reader = EventReader(settings.fields)
        self._stepper, self._guard = Stepper(settings), Guard("stream")
        self._baseline = None if settings.baseline is None else _load_baseline(settings, settings.baseline)
        if self._baseline:
            self._fix_widths(self._baseline.widths)
            self._baseline.serve(self._stepper)
        self._processor = Processor(self._stepper, self._baseline, self._guard)
        self._portion_size = PORTION_EVENTS

    @classmethod
    def from_config(cls, path: str | os.PathLike[str], **overrides: Any) -> Self:
        """From the TOML file that the commands take as `--config`."""
        options = config.read_config(path)
        return cls(**{name: options[name] for name in options.keys() - config.COMMAND_OPTIONS} | overrides)

    def process(
        self, events: Any, *, now: WallClock = "now", keep: Details = (), situation: Situation = "live"
    ) -> Records:
        """Apply an Arrow table or batch, a pandas or polars frame, or a list of dicts, in the order given.

        Times are checked against the wall clock `now`. `keep` asks for every step's score, or its point.
        """
        with self._guard:
            if isinstance(events, Events):
                return self._apply(events, [], now, keep, situation)
            return self._apply_rows(*self.reader.read(events), now, keep, situation)

    def process_one(self, event: Mapping[str, Any], *, now: WallClock = "now") -> Records:
        """Apply one dict."""
        with self._guard:
            records = self._processor.apply_plain(event, now) if type(event) is dict else None
            return self._apply_rows(*self.reader.read([event]), now) if records is None else records

    def tick(self, time: object, *, now: WallClock = "now") -> Records:
        """Move every key's clock on to `time`, as a heartbeat event does."""
        if self.settings.time is None:
            raise InputError("a tick needs the setting `time`")
        return self.process_one({OPERATION: "tick", self.settings.time: time}, now=now)

    def silence(self, duration: timedelta) -> Events:
        """To be processed when no event has come for so long by the wall clock, so that keys become idle."""
        return self._bare_events(
            [SILENCE], np.array([duration]).astype("timedelta64[us]").view("datetime64[us]")
        )

    def outage(self, position: int) -> Events:
        """To be processed when all input has stood at `position` for a window. Each position pages once."""
        return self._bare_events([OUTAGE], np.array([position], "datetime64[us]"))

    def reconfigure(self, settings: Settings | None = None, /, **given: Any) -> Records:
        """Go on with other settings. A new `eps`, `min_samples` or `window` is one step of each key."""
        with self._guard:
            if settings is None:
                changes = {name: value for name, value in given.items() if value is not None}
                settings = config.make_settings(
                    self.settings.plain() | {"baseline": self.settings.baseline} | changes
                )
            if settings == self.settings:
                return self._apply_bare([])
            # The new state is built aside, so that nothing changes if that fails.
            saved, other = snapshot.capture(self._stepper), Stream(settings)
            reclustering = other._restore(saved, reconfigure=True) and other._baseline is None
            records = other._apply_bare([RECONFIGURE] * (reclustering and saved.widths is not None))
            other._processor = Processor(other._stepper, other._baseline, self._guard)
            vars(self).update(vars(other), _guard=self._guard)
            return records

    def _apply_bare(self, kinds: list[int]) -> Records:
        """Ahead of any events that wait for support."""
        events = self._bare_events(kinds, np.zeros(len(kinds), "datetime64[us]"))
        doubted = self.withdraw_doubted()
        try:
            return self._processor.apply(events, [], None, (), "journal")
        finally:
            self._stepper.doubted = doubted

    def finish(self, *, now: WallClock = "now", keep: Details = ()) -> Records:
        """At the end of a history: settle the events that wait, and give the last summaries."""
        with self._guard:
            nothing = self._bare_events([], np.empty(0, "datetime64[us]"))
            return self._processor.apply(nothing, [], now, keep, "ended", last=True)

    def withdraw_doubted(self) -> Events | None:
        """Take out the events that wait for support, for a caller that will bring them again."""
        with self._guard:
            doubted, self._stepper.doubted = self._stepper.doubted, None
            return doubted

    def replay(
        self,
        batches: Iterable[Events],
        *,
        now: WallClock = "now",
        keep: Details = (),
        situation: Situation = "backlog",
    ) -> Iterator[Records]:
        """`portions` of each batch, and then `finish`."""
        for events in batches:
            yield from self.portions(events, now=now, keep=keep, situation=situation)
        yield self.finish(now=now, keep=keep)

    def portions(
        self, events: Events, *, now: WallClock = "now", keep: Details = (), situation: Situation = "backlog"
    ) -> Iterator[Records]:
        """`process`, in portions whose records fit in memory.

        Where clusters keep merging and splitting, one event relabels thousands of points. So each portion's
        size follows from how many records the one before made.
        """
        start, largest = 0, PORTION_COORDINATES // (events.points.shape[1] * self.settings.lags)
        while start < len(events):
            size = self._portion_size
            portion = events.take(slice(start, start + max(1, min(size, largest))))
            yield (records := self.process(portion, now=now, keep=keep, situation=situation))
            start += len(portion)
            self._portion_size = min(2 * size, REPLAY_RECORDS * len(portion) // (len(records.log) + 1)) or 1

    def rewound(self) -> "Stream":
        """An empty stream for this one's events, with only alerts. It knows the scales, so none waits."""
        with self._guard:
            again = Stream(replace(self.settings, emit=("alerts",)))
            if self._stepper.fits_scale and self._stepper.widths:
                again._stepper.known_divisors = self._stepper.key_table("divisors").copy()
                again._stepper.fits_scale = False
            return again

    def _bare_events(self, kinds: list[int], times: Times) -> Events:
        settings, count, widths = self.settings, len(kinds), self._stepper.widths
        events = Events(
            np.ones((count, sum(widths or ()) or len(settings.features))), np.full(count, NONE), widths=widths
        )
        events.deletes, events.kinds = np.ones(count, np.bool_), np.array(kinds, np.uint8)
        events.times = times if settings.timed else None
        blank = Texts(np.zeros(count + 1, np.int64), NO_BYTES)
        events.ids, events.keys, events.kept = (
            blank if named else None for named in (settings.id, settings.key, settings.keep)
        )
        return events

    def _apply_rows(
        self,
        events: Events,
        refused: list[Refusal],
        now: WallClock,
        keep: Details = (),
        situation: Situation = "live",
    ) -> Records:
        """Each call numbers its rows from 0, so those left waiting count back from the next call's."""
        records = self._apply(events, refused, now, keep, situation)
        if doubted := self._stepper.doubted:
            self._stepper.doubted = replace(doubted, positions=doubted.positions - len(events) - len(refused))
        return records

    def _apply(
        self, events: Events, refused: list[Refusal], now: WallClock, keep: Details, situation: Situation
    ) -> Records:
        if events.widths and events.widths != self._stepper.widths:
            self._fix_widths(events.widths)
        return self._processor.apply(events, refused, now, keep, situation)

    def _fix_widths(self, widths: tuple[int, ...] | None) -> None:
        if self._stepper.widths is not None:
            raise InputError(f"these events' features have the lengths {widths}, not {self._stepper.widths}")
        if widths:
            self._stepper.fix_widths(widths)
            self.reader.widths = widths

    @property
    def stats(self) -> Stats:
        with self._guard:
            return Stats.of(self._stepper)

    def points(self, rows: bool = False) -> pa.Table:
        """The live points, key by key and in order of arrival. `rows` adds each one's row in its call."""
        with self._guard:
            return live_state.points_table(self._stepper, rows)

    def clusters(self) -> pa.Table:
        """The live clusters, by key and label."""
        with self._guard:
            return live_state.clusters_table(self._stepper)

    def summaries(self, updates: bool = False) -> Records:
        """A `summary` of each cluster that `min_size` and `min_age` let through, dated at its last change.

        `updates` are those that may have changed since the last such call, whatever their size.
        """
        with self._guard:
            return live_state.summaries(self._stepper, updates)

    def model(self, key: object = None) -> IncrementalDBSCAN:
        """A copy of one key's clustering. Its points are scaled and lagged."""
        with self._guard:
            return live_state.copy_as_model(self._stepper, self._find_key(key, missing_ok=False))

    def divisors(self, key: object = None) -> tuple[float, ...] | None:
        """What each value of a key's events is divided by; None without a scale, or until it is fitted."""
        with self._guard:
            stepper, number = self._stepper, self._find_key(key, missing_ok=True)
            if number is None or self.settings.scale is None:
                return None
            numbers = np.array([number])
            found = self._baseline.divisors(stepper, numbers) if self._baseline else stepper.divisors(numbers)
            return tuple(found.ravel().tolist())

    def _find_key(self, key: object, missing_ok: bool) -> int | None:
        """None for a key that has had no step yet."""
        if (key is None) != (self.settings.key is None) and not missing_ok:
            raise InputError("name a key exactly if the stream has the setting `key`")
        number = int(self._stepper.find_keys(Texts.of(read_text(to_column([key], verbatim=True))))[0])
        if number == NONE and key is not None and not missing_ok:
            raise KeyError(f"no event has had the key {key!r}")
        slot = self._stepper.slots_of(np.array([number]))[0]
        return (
            None if number == NONE or (slot != NONE and not self._stepper.slots["fitted"][slot]) else number
        )

    def to_bytes(self, with_baseline: bool = True) -> bytes:
        """What `save` writes. Without its baseline, it opens only beside the same `Settings`."""
        with self._guard:
            saved = snapshot.capture(self._stepper)
        saved.baseline = self.settings.baseline if with_baseline else None
        return saved.to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes, settings: Settings | None = None, /, **given: Any) -> Self:
        saved = snapshot.Snapshot.from_bytes(data)
        stream = cls(settings, **saved.settings | {"baseline": saved.baseline} | given)
        stream._restore(saved, reconfigure=False)
        return stream

    def _restore(self, saved: snapshot.Snapshot, reconfigure: bool) -> bool:
        """Returns whether the points were clustered with other settings."""
        reclustering = saved.require_fit(self.settings, reconfigure)
        if self._baseline is None:
            self._fix_widths(saved.widths)
        restoring.restore(self._stepper, saved, reclustering)
        return reclustering

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state to a file, which is replaced atomically."""
        replace_file(path, self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str], **given: Any) -> Self:
        """A copy that continues as the saved one would. `given` may change what needs no reclustering."""
        return cls.from_bytes(Path(path).read_bytes(), **given)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        stats = self.stats
        counts = f"{stats.keys:,} keys, {stats.points:,} points, {stats.clusters:,} clusters"
        return f"<Stream after {stats.steps:,} steps: {counts}>"


def saved_settings(data: bytes, settings: Settings, reconfigure: bool) -> Settings:
    """Those that a saved stream was made with. It must be able to go on with `settings`."""
    saved = snapshot.Snapshot.from_bytes(data)
    saved.require_fit(settings, reconfigure)
    return config.make_settings(saved.settings | {"baseline": settings.baseline})


def _load_baseline(settings: Settings, data: bytes) -> Baseline:
    if data.startswith(saving.MAGIC):
        return Baseline(settings, None)
    model = Stream.from_bytes(data)
    model.finish()
    model.reconfigure(eps=settings.eps, min_samples=settings.min_samples)
    return Baseline(settings, model._stepper)
