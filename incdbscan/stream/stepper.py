"""Runs a stream's kernels and the engine on checked events. Keys and points are row numbers here."""

import secrets
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from incdbscan.engine.arrays import NO_INTS, NO_POINTS, Floats, Ints
from incdbscan.engine.clock import LATEST
from incdbscan.engine.driver import Driver
from incdbscan.engine.jit import CallbackError, EntryPoint
from incdbscan.engine.kernels.containers import NONE
from incdbscan.engine.metrics import Metric
from incdbscan.stream.events import Events, Verdicts
from incdbscan.stream.kernels import admission, features, keys, record_log, steps
from incdbscan.stream.kernels.output_state import MOST_DIFFERENCES
from incdbscan.stream.kernels.state import JOURNAL, NEW_CLOCK, NO_TIME, EventStep, StreamClock, StreamState
from incdbscan.stream.record_fields import MOST_SHOWN_VALUES, Extras, Layout, RecordLog
from incdbscan.stream.rules import make_rules
from incdbscan.stream.scaling import fit_keys, given_divisors
from incdbscan.stream.settings import Settings
from incdbscan.stream.tables import follow_engine, stream_storage
from incdbscan.stream.texts import NO_TEXTS, Texts

Steps = NDArray[Any]  # of EventStep
STEP = np.dtype(EventStep)
NO_STEPS = np.empty(0, STEP)


class Admitted(NamedTuple):
    steps: Steps
    values: Floats  # for each step
    stop: int  # the first row that has no verdict


class Stepper:
    """A batch goes through `admit`, `buffer`, `add_lags` and `cluster`, and leaves records for `take_log`."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.metric = settings, Metric(settings.metric, settings.eps, settings.p)
        self.driver = Driver(self.metric, settings.min_samples, "auto")
        self.state = state = StreamState(rules=make_rules(settings), hash_seed=secrets.randbits(62))
        state.clock = StreamClock(**NEW_CLOCK)
        state.oldest_slot = state.newest_slot = NONE
        self.doubted: Events | None = None  # a doubtful event, and all that came after it
        self.repeats = 0
        self.storage = stream_storage(state)
        self._addresses = self.driver.storage.address, self.storage.address
        self.widths: tuple[int, ...] | None = None
        self.fits_scale = state.rules.scale_events > 0
        self.known_divisors: Floats | None = None  # by key, from an earlier pass over the same events
        self.layout = Layout.of(settings, None)
        self.judge = self.driver  # or a baseline's
        window = self.driver.engine.window
        window.timed, window.size = settings.timed, state.rules.window or LATEST
        # Each access to a nested struct builds an object, so those that every call needs are kept.
        self._admitted, self._records = state.admitted_pool, state.record_pool
        self._extras = state.detail_pool, state.vector_pool, state.corner_pool
        self._text_pools = {
            name: (texts.pool, texts.byte_pool, f"{name}.offsets", f"{name}.data")
            for name, texts in (("record_ids", state.record_ids), ("record_kept", state.record_kept))
        }

    def fix_widths(self, widths: tuple[int, ...]) -> None:
        rules, self.widths, self.layout = self.state.rules, widths, Layout.of(self.settings, widths)
        self.driver.fix_dimensions(sum(widths) * self.settings.lags)
        rules.width, rules.shown_width = sum(widths), sum(widths) * (sum(widths) <= MOST_SHOWN_VALUES)
        rules.range_width = 2 * self.driver.engine.space.dimensions * rules.floor_is_share
        for pool in ("key_names.pool", "vector_pool"):
            self.storage.fit(pool)
        follow_engine(self.storage, self.driver.engine)
        if isinstance(self.settings.scale, tuple):
            self._given_divisors = given_divisors(self.settings, widths)

    def run(self, entry: EntryPoint[bool], *arguments: Any) -> None:
        """Call it until it has had all the room that it wants."""
        self.state.row, compiled, arguments = 0, entry.load(), self._addresses + arguments
        try:
            while not compiled(*arguments):
                self._grow()
        except CallbackError:
            self.judge.raise_failure()

    def _grow(self) -> None:
        for driver in {self.driver, self.judge}:
            driver.storage.grow()
        self.storage.grow()
        follow_engine(self.storage, self.driver.engine)

    def admit(
        self, events: Events, verdicts: Verdicts, situation: int, wall_clock: int, start: int, stop: int
    ) -> Admitted:
        """Give the rows from `start` their verdicts, up to `stop` or an event that must wait."""
        steps = self.admit_columns(self.columns(events, verdicts), situation, wall_clock, start, stop)
        return Admitted(steps, events.points.take(steps["row"], axis=0), self.state.row)

    def columns(self, events: Events, verdicts: Verdicts) -> tuple[NDArray[Any], ...]:
        """Views, as admission takes them."""
        texts = *(events.keys or NO_TEXTS), *(events.ids or NO_TEXTS), *(events.kept or NO_TEXTS)
        times = NO_INTS if events.times is None or not self.settings.timed else events.times.view(np.int64)
        deletes = np.zeros(len(events), np.bool_) if events.deletes is None else events.deletes
        kinds = np.zeros(len(events), np.uint8) if events.kinds is None else events.kinds
        return *texts, events.positions, times, deletes, kinds, events.points.ravel(), verdicts

    def admit_columns(
        self, columns: tuple[NDArray[Any], ...], situation: int, wall_clock: int, start: int, stop: int
    ) -> Steps:
        self.run(admission.admit_events, *columns, wall_clock, situation, start, stop)
        steps, self._admitted.used = self.storage.copy("admitted", self._admitted.used), 0
        return steps

    def readmit(self, events: Events) -> Admitted:
        """For events that were accepted before."""
        return self.admit(events, np.empty(len(events), np.uint8), JOURNAL, NO_TIME, 0, len(events))

    def buffer(self, admitted: Steps, values: Floats, due: Ints = NO_INTS) -> tuple[Steps, Floats]:
        """The steps whose keys have a scale now. The slots in `due` get one from what they have."""
        self.run(features.buffer_steps, admitted, values.ravel(), due)
        count, width, self.state.ready_pool.used = self.state.ready_pool.used, self.state.rules.width, 0
        ready, values = self.storage.copy("ready", count), self.storage.copy("ready_values", count, width)
        if (
            np.count_nonzero(ready["fits_scale"])
            and (fitting := ready["fits_scale"] & ~ready["deletes"]).any()
        ):
            fit_keys(
                ready["key"][fitting], values[fitting], str(self.settings.scale), self.key_table("divisors")
            )
        return ready, values

    def divisors(self, numbers: Ints) -> Floats:
        """Those of these keys, or one row for all."""
        if self.known_divisors is not None:
            return self.known_divisors[numbers]
        if self.fits_scale:
            return self.key_table("divisors")[numbers]
        return self._given_divisors if self.settings.scale else np.ones(self.state.rules.width)

    def add_lags(self, ready: Steps, values: Floats) -> Floats:
        points = np.ones((len(values), values.shape[1] * self.settings.lags))
        features.add_lags(self.storage.address, ready, values.ravel(), points.ravel())
        return points

    def cluster(self, ready: Steps, points: Floats, divisors: Floats, score_all: bool) -> None:
        """`divisors` has a row for each step, one for all, or none."""
        judge, places = self.judge.storage.address, self.announce(ready, points)
        self.run(steps.take_steps, judge, ready, places, points.ravel(), divisors.ravel(), score_all)

    def announce(self, ready: Steps, points: Floats) -> Floats:
        """Tell the indexes what is coming, and return the points' places in the engine's space."""
        assert self.judge.bridge
        places, slots = self.metric.places(points), "slot" if self.judge is self.driver else "judged_by"
        if self.judge.bridge.may_be_called:
            self.judge.bridge.expect(places, ready[slots] if self.settings.key else NO_INTS)
        return places.ravel()

    def take_log(self, logged_steps: Steps) -> RecordLog:
        records, extras = self.storage.copy("records", self._records.used), self._copy_extras()
        names = self.key_names() if self.settings.key else None
        return RecordLog(self.layout, records, logged_steps, *self._take_texts(), names, extras)

    def clear_log(self) -> None:
        record_log.clear_log(self.storage.address)

    def _copy_extras(self) -> Extras | None:
        details, vectors, corners = self._extras
        if not (details.used or vectors.used):
            return None
        copy = self.storage.copy
        return Extras(
            copy("details", details.used),
            copy("differences", details.used, MOST_DIFFERENCES),
            copy("vectors", vectors.used, len(self.layout.shown)),
            copy("corners", corners.used, 2) if corners.used else NO_POINTS,
        )

    def texts_of(self, points: Ints) -> tuple[Texts, Texts]:
        """Their ids and their kept fields."""
        self.run(record_log.log_points_texts, points)
        return self._take_texts()

    def _take_texts(self) -> tuple[Texts, Texts]:
        """The last part of the log, which this clears."""
        ids = self._copy_list("record_ids")
        kept = self._copy_list("record_kept") if self.settings.keep else NO_TEXTS
        self.clear_log()
        if (count := len(ids.offsets)) > 1000:
            for storage in (self.storage, self.driver.storage):
                storage.trim_scratch(self.state.totals.points + 4 * count * (count < 1 << 17))
        return ids, kept

    def _copy_list(self, name: str) -> Texts:
        texts, data, offsets_path, data_path = self._text_pools[name]
        offsets = self.storage.copy(offsets_path, texts.used + 1) if texts.used else np.zeros(1, np.int64)
        return Texts(offsets, self.storage.copy(data_path, data.used))

    def key_names(self) -> Texts:
        """A view, which stays valid because names are only appended."""
        offsets = self.storage.view("key_names.offsets")[: self.state.key_names.pool.used + 1]
        return Texts(offsets, self.storage.view("key_names.data"))

    def find_keys(self, names: Texts | None, count: int = 1, adding: bool = False) -> Ints:
        """NONE for a name that no key has, unless `adding`. Without names, each row is of the one key."""
        found = np.empty(count, np.int64)
        self.run(keys.find_keys, *(names or NO_TEXTS), adding, found)
        return found

    @property
    def slots(self) -> NDArray[Any]:
        return self.storage.view("slots")

    def slots_of(self, numbers: Ints) -> Ints:
        """NONE for a key that is NONE or has no slot."""
        slots: Ints = self.storage.view("keys")["slot"][numbers].astype(np.int64)
        return np.where(numbers == NONE, NONE, slots)

    def sizes(self, numbers: Ints) -> Ints:
        slots = self.slots_of(numbers)
        sizes: Ints = self.driver.keys["size"][slots] * (slots != NONE)
        return sizes

    def slots_by_arrival(self) -> Ints:
        pool = self.driver.engine.key_pool
        found = np.empty(pool.used - pool.returned.size, np.int64)
        keys.list_slots(self.storage.address, found)
        return found

    def slots_by_name(self, holding: bool) -> Ints:
        """Those whose keys wait for their scale, or the others."""
        found = self.slots_by_arrival()
        found = found[(self.slots["held"][found] > 0) == holding]
        ordered: Ints = found[self.key_names().take(self.slots["key"][found]).order()]
        return ordered

    def cluster_rows(self) -> Ints:
        """Those of the live clusters, by the name of their key and by label."""
        table = self.clusters
        rows = np.flatnonzero(table["slot"] != NONE)
        slots, inverse = np.unique(table["slot"][rows], return_inverse=True)
        ranks = self.key_names().take(self.slots["key"][slots]).order().argsort()
        return rows[np.lexsort((table["label"][rows], ranks[inverse]))]

    @property
    def clusters(self) -> NDArray[Any]:
        return self.storage.view("clusters")[: self.state.cluster_pool.used]

    def values_of(self, points: Ints) -> Floats:
        """As their events gave them, if there are few enough to be shown."""
        width = self.state.rules.shown_width
        values: Floats = (
            self.storage.view("values").reshape(-1, width)[points] if width else np.empty((len(points), 0))
        )
        return values

    def counters(self) -> NDArray[Any]:
        """The keys' `KeyCounters`, brought up to date."""
        table, slots = self.key_table("keys"), self.slots_by_arrival()
        for name in ("now", "next_label"):
            table[name][self.slots["key"][slots]] = self.driver.keys[name][slots]
        return table

    def key_table(self, name: str) -> NDArray[Any]:
        """A view of one of the tables that have a row for each key."""
        table, pool = self.storage.view(name), self.state.key_names.pool
        return (table if name == "keys" else table.reshape(pool.capacity, len(table) // pool.capacity))[
            : pool.used
        ]
