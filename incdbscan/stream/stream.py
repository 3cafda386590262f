"""The public stream: events in, records out."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa

from incdbscan.engine import saving
from incdbscan.engine.arrays import NO_POINTS, Floats
from incdbscan.engine.interrupts import Guard, HeldInterrupt, Interrupted
from incdbscan.engine.kernels.containers import NONE
from incdbscan.errors import InputError
from incdbscan.model import IncrementalDBSCAN
from incdbscan.stream import config, live_state, snapshot
from incdbscan.stream.baseline import Baseline
from incdbscan.stream.columns import to_column
from incdbscan.stream.events import Events, Refusal
from incdbscan.stream.fields import EventReader, read_text
from incdbscan.stream.records import Records
from incdbscan.stream.settings import FREE_SETTINGS, Settings
from incdbscan.stream.stats import Stats
from incdbscan.stream.stepper import NO_STEPS, Stepper, Steps
from incdbscan.stream.texts import Texts
from incdbscan.stream.validation import WallClock, validate

Details = Collection[Literal["scores", "points"]]

PORTION_EVENTS = 8192  # few enough for their points to stay in the processor's cache between two loops
PORTION_COORDINATES = 1 << 22
REPLAY_RECORDS = 1 << 17


class Stream:
    """Clusters events by their fields, and returns records of what changed and what deserves an alert.

    >>> stream = Stream(features="x", eps=1, min_samples=2, id="name", emit="clusters")
    >>> list(stream.process([{"name": "a", "x": 0}, {"name": "b", "x": 1}]))
    [{'type': 'cluster', 'step': 1, 'kind': 'born', 'label': 0, 'other': None, 'size': 2}]

    The settings have the names and values of a config file. Records follow from the accepted events alone:
    not from how they are cut into calls, nor from a save and load. Threads may share a stream.
    """

    def __init__(self, settings: Settings | None = None, /, **given: Any) -> None:
        self.settings = settings = config.make_settings(given) if settings is None else settings
        self.reader = EventReader(settings.fields)
        self._stepper, self._guard = Stepper(settings), Guard("stream")
        self._baseline: Baseline | None = None
        if settings.baseline is not None:
            model = (
                None
                if settings.baseline.startswith(saving.MAGIC)
                else type(self).from_bytes(settings.baseline)
            )
            if model:
                model.finish()
            self._baseline = Baseline(settings, model._stepper if model else None)
            self._fix_widths(self._baseline.widths)

    @classmethod
    def from_config(cls, path: str | os.PathLike[str], **overrides: Any) -> Self:
        """From the TOML file that the commands take as `--config`."""
        options = config.read_config(path)
        return cls(**{name: options[name] for name in options.keys() - config.COMMAND_OPTIONS} | overrides)

    def process(self, events: Any, *, now: WallClock = "now", keep: Details = ()) -> Records:
        """Apply an Arrow table or batch, a pandas or polars frame, or a list of dicts, in the order given.

        `now` is the wall clock, for `max_future`. `keep` asks for every step's score, or its point.
        """
        with self._guard:
            return self._apply(
                *((events, []) if isinstance(events, Events) else self.reader.read(events)), now, keep
            )

    def process_one(self, event: Mapping[str, Any], *, now: WallClock = "now") -> Records:
        """Apply one dict."""
        with self._guard:
            events = self.reader.read_plain(event) if isinstance(event, dict) else None
            return self._apply(*(self.reader.read([event]) if events is None else (events, [])), now, ())

    def finish(self, *, keep: Details = ()) -> Records:
        """At the end of a history: fit the scale of each key on the events that it holds, and apply them."""
        with self._guard, HeldInterrupt() as interrupt:
            stepper, self._guard.mid_step = self._stepper, True
            due = stepper.keys_by_name(holding=True)
            parts = [self._cluster(*stepper.buffer(NO_STEPS, NO_POINTS, due), keep)] if len(due) else []
            return self._records(parts, [], interrupt)

    def replay(
        self, batches: Iterable[Events], *, now: WallClock = "now", keep: Details = ()
    ) -> Iterator[Records]:
        """`process` and then `finish`, in portions whose records fit in memory.

        Where clusters keep merging and splitting, one event relabels thousands of points. So each portion's
        size follows from how many records the one before made.
        """
        size = PORTION_EVENTS
        for events in batches:
            start, largest = 0, PORTION_COORDINATES // (events.points.shape[1] * self.settings.lags)
            while start < len(events):
                portion = events.take(slice(start, start + max(1, min(size, largest))))
                yield (records := self.process(portion, now=now, keep=keep))
                start += len(portion)
                size = min(2 * size, REPLAY_RECORDS * len(portion) // (len(records.log) + 1)) or 1
        yield self.finish(keep=keep)

    def _apply(self, events: Events, refused: list[Refusal], now: WallClock, keep: Details) -> Records:
        if events.widths and events.widths != self._stepper.widths:
            self._fix_widths(events.widths)
        if invalid := validate(events, self.settings, now):
            events, refused = events.without(invalid), refused + invalid
        if self._baseline and (strangers := self._baseline.strangers(events)):
            events, refused = events.without(strangers), refused + strangers
        stepper, parts, events = self._stepper, [], events.with_widths(self._stepper.widths)
        size = max(1, min(PORTION_EVENTS, PORTION_COORDINATES // (stepper.driver.dimensions or 1)))
        with HeldInterrupt() as interrupt:
            self._guard.mid_step = True
            for start in range(0, len(events), size):
                portion = events if len(events) <= size else events.take(slice(start, start + size))
                steps, values, refusals = stepper.admit(portion)
                refused += refusals
                if len(steps) and stepper.fits_scale:
                    steps, values = stepper.buffer(steps, values)
                if len(steps):
                    parts.append(self._cluster(steps, values, keep))
                if interrupt.deliver():
                    break
            return self._records(parts, refused, interrupt)

    def _cluster(self, steps: Steps, points: Floats, keep: Details) -> tuple[Steps, Floats]:
        stepper, baseline = self._stepper, self._baseline
        if self.settings.scale is not None:
            divisors = (
                baseline.divisors(stepper, steps["key"]) if baseline else stepper.divisors(steps["key"])
            )
            points = np.where(steps["deletes"][:, None], 1.0, points / divisors)
        if self.settings.lags > 1:
            points = stepper.add_lags(steps, points)
        if baseline:
            baseline.judge(stepper, steps, points, "scores" in keep)
        stepper.cluster(steps, points, "scores" in keep)
        return steps, points if "points" in keep else NO_POINTS

    def _records(
        self, parts: list[tuple[Steps, Floats]], refused: list[Refusal], interrupt: HeldInterrupt
    ) -> Records:
        steps, points = (
            parts[0] if len(parts) == 1 else (NO_STEPS, np.empty((0, self._stepper.driver.dimensions or 0)))
        )
        if len(parts) > 1:
            steps, points = (np.concatenate(column) for column in zip(*parts, strict=True))
        records = Records(self.settings, self._stepper.take_log(), steps, sorted(refused), points)
        self._guard.mid_step = False
        if interrupt.deliver():
            raise Interrupted(records) if isinstance(interrupt.error, KeyboardInterrupt) else interrupt.error  # type: ignore[misc]
        return records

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

    def points(self) -> pa.Table:
        """The live points, key by key and in order of arrival."""
        with self._guard:
            return live_state.points_table(self._stepper)

    def clusters(self) -> pa.Table:
        """The live clusters, by key and label."""
        with self._guard:
            return live_state.clusters_table(self._stepper)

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
        return None if number == NONE or self._stepper.key_table("keys")["held"][number] else number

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
        wanted = {name: value for name, value in stream.settings.plain().items() if name not in FREE_SETTINGS}
        snapshot.require_settings(saved.settings, wanted)
        if stream._baseline is None:
            stream._fix_widths(saved.widths)
        snapshot.restore(stream._stepper, saved)
        return stream

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state to a file, which is replaced atomically."""
        saving.replace_file(path, self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str], **given: Any) -> Self:
        """A copy that continues as the saved one would. `given` may change `emit` and how events are read."""
        return cls.from_bytes(Path(path).read_bytes(), **given)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        stats = self.stats
        counts = f"{stats.keys:,} keys, {stats.points:,} points, {stats.clusters:,} clusters"
        return f"<Stream after {stats.steps:,} steps: {counts}>"
