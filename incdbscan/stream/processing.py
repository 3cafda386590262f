"""A batch's way from read events to records: checks, admission, scale, lags and clustering."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from incdbscan.engine.arrays import NO_FLOATS, NO_POINTS, Floats
from incdbscan.engine.interrupts import Guard, HeldInterrupt, interruption
from incdbscan.stream.baseline import Baseline
from incdbscan.stream.events import Events, Refusal, Verdicts
from incdbscan.stream.kernels.state import LIVE
from incdbscan.stream.live_state import log_last_summaries
from incdbscan.stream.plain_events import PlainReader
from incdbscan.stream.record_fields import RecordLog
from incdbscan.stream.records import Records, emitted_kinds
from incdbscan.stream.stepper import NO_STEPS, Stepper, Steps
from incdbscan.stream.validation import WallClock, explain_verdicts, read_clock, validate

Details = Collection[Literal["scores", "points"]]
# What the caller knows of a batch. It settles an event whose time is doubtful and has too few witnesses:
#   backlog    more events are at hand, so it waits for them
#   live       it waits too, unless it is dated about now
#   caught up  none has come for a while, so it is judged by those that did, unless it is in the future
#   ended      none will come, so one in the future is refused
#   sorted     the events are in time order, so none is doubted
#   journal    they are `Records.accepted` of a stream in this state, so none is checked
Situation = Literal["backlog", "live", "caught up", "ended", "sorted", "journal"]
SITUATIONS = {name: number for number, name in enumerate(get_args(Situation))}

PORTION_EVENTS = 8192  # few enough for their points to stay in the processor's cache between two loops
PORTION_COORDINATES = 1 << 22

Part = tuple[Steps, Floats]


class Processor:
    def __init__(self, stepper: Stepper, baseline: Baseline | None, guard: Guard) -> None:
        self._stepper, self._settings = stepper, stepper.settings
        self._baseline, self._guard = baseline, guard

    def apply(
        self,
        events: Events,
        refused: list[Refusal],
        now: WallClock,
        keep: Details,
        situation: Situation,
        last: bool = False,
    ) -> Records:
        """After the `last` batch, each key's scale is fitted on what it holds, and summaries are due."""
        stepper, mode, wall_clock = self._stepper, SITUATIONS[situation], read_clock(now)
        if situation != "journal":
            events, refused = self._checked(events, refused, now)
        if earlier := len(stepper.doubted or ()):
            events = Events.concat(
                [replace(each, extra={}) for each in (stepper.doubted, events) if each is not None]
            )
        events, parts, done, waiting = events.with_widths(stepper.widths), [], 0, False
        size = min(PORTION_EVENTS, PORTION_COORDINATES // (stepper.driver.dimensions or 1)) or 1
        verdicts = np.empty(count := len(events), np.uint8)
        with HeldInterrupt() as interrupt:
            self._guard.mid_step = True
            while done < count and not (waiting or (done and interrupt.deliver())):
                stop = min(max(done + size, earlier), count)  # Ctrl-C must drop no earlier call's events
                steps, values, done = stepper.admit(events, verdicts, mode, wall_clock, done, stop)
                waiting = done < stop
                if len(steps) and stepper.fits_scale:
                    steps, values = stepper.buffer(steps, values)
                if len(steps):
                    parts.append(self._cluster(steps, values, keep))
            parts += self._last_parts(keep) if last else ()
            stepper.doubted = events.take(np.arange(done, count)) if waiting else None
            judged = (events, verdicts) if done == count else (events.take(slice(done)), verdicts[:done])
            records, self._guard.mid_step = self._records(parts, refused, judged), False
        if interrupt.error:
            raise interruption(interrupt.error, records)
        return records

    def apply_plain(self, event: dict[str, Any], now: WallClock) -> Records | None:
        """The same for one live event, if it is plain and is accepted at once. Else nothing changes."""
        stepper, wall_clock = self._stepper, read_clock(now)
        if stepper.widths is None or stepper.doubted is not None:
            return None
        reader, columns, verdicts = self._plain
        if not reader.read(event, wall_clock) or (self._baseline and self._baseline.strangers(reader.events)):
            return None
        with HeldInterrupt() as interrupt:
            self._guard.mid_step = True
            steps = stepper.admit_columns(columns, LIVE, wall_clock, 0, 1)
            records = self._take_plain_steps(steps, reader.events, verdicts) if len(steps) else None
            self._guard.mid_step = False
        if interrupt.error:
            raise interruption(interrupt.error, records)
        return records

    def _take_plain_steps(self, steps: Steps, events: Events, verdicts: Verdicts) -> Records:
        """The event's own, and those of any keys that have gone idle. A log that emits nothing is dropped."""
        stepper, values = self._stepper, events.points if len(steps) == 1 else events.points[steps["row"]]
        if stepper.fits_scale:
            steps, values = stepper.buffer(steps, values)
        if len(steps):
            self._cluster(steps, values, ())
        if verdicts.item():
            return self._records([(steps, NO_POINTS)], [], (events.take(np.arange(1)), verdicts.copy()))
        if stepper.state.kinds_logged & self._emitted_kinds:
            return Records(self._settings, stepper.take_log(steps), [])
        stepper.clear_log()
        return Records(self._settings, self._empty_log, [])

    @cached_property
    def _emitted_kinds(self) -> int:
        return sum(emitted << kind for kind, emitted in enumerate(emitted_kinds(self._settings.emit)))

    @cached_property
    def _empty_log(self) -> RecordLog:
        return self._stepper.take_log(NO_STEPS)

    @cached_property
    def _plain(self) -> tuple[PlainReader, tuple[Any, ...], Verdicts]:
        reader, verdicts = PlainReader(self._settings, self._stepper.widths or ()), np.empty(1, np.uint8)
        return reader, self._stepper.columns(reader.events, verdicts), verdicts

    def _last_parts(self, keep: Details) -> Iterator[Part]:
        stepper = self._stepper
        if stepper.fits_scale and len(due := stepper.slots_by_name(holding=True)):
            yield self._cluster(*stepper.buffer(NO_STEPS, NO_POINTS, due), keep)
        if "summaries" in self._settings.emit and len(steps := log_last_summaries(stepper)):
            yield (
                steps,
                np.ones((len(steps), stepper.driver.dimensions or 0)) if "points" in keep else NO_POINTS,
            )

    def _checked(
        self, events: Events, refused: list[Refusal], now: WallClock
    ) -> tuple[Events, list[Refusal]]:
        if invalid := validate(events, self._settings, now):
            events, refused = events.without(invalid), refused + invalid
        if self._baseline and (strangers := self._baseline.strangers(events)):
            events, refused = events.without(strangers), refused + strangers
        return events, refused

    def _cluster(self, steps: Steps, points: Floats, keep: Details) -> Part:
        stepper, baseline, divisors = self._stepper, self._baseline, NO_FLOATS
        if self._settings.scale is not None:
            divisors = (
                baseline.divisors(stepper, steps["key"]) if baseline else stepper.divisors(steps["key"])
            )
            points = points / divisors
            points[steps["deletes"]] = 1.0
        if self._settings.lags > 1:
            points = stepper.add_lags(steps, points)
        if baseline:
            baseline.assign(stepper, steps)
        stepper.cluster(steps, points, divisors, "scores" in keep)
        return steps, points if "points" in keep else NO_POINTS

    def _records(self, parts: list[Part], refused: list[Refusal], judged: tuple[Events, Verdicts]) -> Records:
        stepper, unusual = self._stepper, np.count_nonzero(judged[1])
        steps, points = parts[0] if parts else (NO_STEPS, np.empty((0, stepper.driver.dimensions or 0)))
        if len(parts) > 1:
            steps, points = (np.concatenate(column) for column in zip(*parts, strict=True))
        refused = sorted(refused + explain_verdicts(*judged, self._settings) if unusual else refused)
        records = Records(self._settings, stepper.take_log(steps), refused, points, judged)
        stepper.repeats += records.repeats if unusual else 0
        return records
