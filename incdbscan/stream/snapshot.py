"""The stored form of a stream: `Stream.save`, `replay --save` and the service's snapshots.

A header (magic, version, CRC-32 of the rest) is followed by MessagePack, with arrays in NumPy's own format.
It holds the logical state only, so the kernels' tables stay free to change. Loading runs no code.
"""

import io
import struct
import zlib
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from incdbscan.engine.arrays import Floats
from incdbscan.engine.clock import LATEST
from incdbscan.engine.kernels.containers import NONE
from incdbscan.errors import StateError
from incdbscan.stream import snapshot_1
from incdbscan.stream.events import Events
from incdbscan.stream.kernels import steps
from incdbscan.stream.kernels.keys import open_slots
from incdbscan.stream.kernels.state import StreamClock
from incdbscan.stream.settings import FREE_SETTINGS, STEP_SETTINGS, Settings
from incdbscan.stream.spans import parse_span
from incdbscan.stream.stats import Stats
from incdbscan.stream.stepper import Stepper
from incdbscan.stream.texts import Texts

MAGIC = b"INCDBPIPE"
VERSION = 2
HEADER = struct.Struct(f"<{len(MAGIC)}sHI")

Columns = dict[str, NDArray[Any]]
KEY_COLUMNS = ("steps", "first_time", "now", "next_label", "episodes")
SLOT_COLUMNS = ("key", "fitted", "arrived_at", "off_clock", "last_alert", "episode")
POINT_COLUMNS = ("step", "alerted", "fingerprint")


class Snapshot(msgspec.Struct):
    settings: dict[str, Any]
    stats: Stats
    widths: tuple[int, ...] | None
    clock: dict[str, int]
    key_names: Texts
    keys: Columns
    slots: Columns  # of the keys in use, by last arrival
    ids: Texts  # of the live points: slot by slot, in order of arrival
    points: Columns
    held: bytes  # `Events.to_bytes()` of the keys that wait for a scale, which have no points here
    doubted: bytes | None = None
    baseline: bytes | None = None

    def require_fit(self, settings: Settings) -> None:
        """Refuse settings with which this state cannot go on."""
        wanted = {name: value for name, value in settings.plain().items() if name not in FREE_SETTINGS}
        require_settings(self.settings, wanted)
        if (
            settings.timed != (Events.from_bytes(self.held).times is not None)
            and self.stats.steps + self.stats.held
        ):
            raise StateError("`idle` cannot bring times into a saved state that has none, or take them out")

    def to_bytes(self) -> bytes:
        body = msgspec.msgpack.encode(self, enc_hook=_array_bytes)
        return HEADER.pack(MAGIC, VERSION, zlib.crc32(body)) + body

    @staticmethod
    def from_bytes(data: bytes, name: str = "the saved state") -> "Snapshot":
        if len(data) < HEADER.size or not data.startswith(MAGIC):
            raise StateError(
                f"{name} was not written by `Stream.save`, `incdbscan replay --save` or the service"
            )
        _, version, checksum = HEADER.unpack_from(data)
        if version > VERSION:
            raise StateError(f"{name} has format {version}, newer than {VERSION}: upgrade incdbscan")
        body = memoryview(data)[HEADER.size :]
        if zlib.crc32(body) != checksum:
            raise StateError(f"{name} is cut short or damaged: its checksum does not match")
        try:
            if version == 1:
                return Snapshot(**snapshot_1.migrate(body))
            return msgspec.msgpack.decode(
                body, type=Snapshot, dec_hook=lambda _, raw: np.load(io.BytesIO(raw))
            )
        except msgspec.DecodeError as error:
            raise StateError(f"{name} is damaged: {error}") from error


def _array_bytes(array: NDArray[Any]) -> memoryview:
    np.save(file := io.BytesIO(), np.ascontiguousarray(array), allow_pickle=False)
    return file.getbuffer()


def require_settings(saved: dict[str, Any], wanted: dict[str, Any], name: str = "the saved state") -> None:
    """Refuse, by name, any of the `wanted` settings that differ from the saved ones."""
    differences = [
        f"`{setting}` {_shown(saved.get(setting))}, not {_shown(value)}"
        for setting, value in wanted.items()
        if saved.get(setting) != value
    ]
    if differences:
        raise StateError(f"{name} was made with other settings: {'; '.join(differences)}")


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "unset" if value is None else str(value)


def saved_settings(data: bytes, settings: Settings) -> Settings:
    """`settings`, which must fit the snapshot, with the STEP_SETTINGS that it was made with."""
    saved = Snapshot.from_bytes(data)
    saved.require_fit(settings)
    idle, scale_events = (saved.settings[name] for name in STEP_SETTINGS)
    return replace(
        settings, idle=idle if idle in (None, "never") else parse_span(idle), scale_events=scale_events
    )


def capture(stepper: Stepper) -> Snapshot:
    driver, counters, slots = stepper.driver, stepper.counters(), stepper.slots_by_arrival()
    keys = {name: counters[name].copy() for name in KEY_COLUMNS}
    keys |= {name: stepper.key_table(name).copy() for name in ("divisors", "recent")}
    in_use = {name: stepper.slots[name][slots] for name in SLOT_COLUMNS}
    in_use["size"] = driver.keys["size"][slots] * in_use["fitted"]
    points = driver.live_points(slots[in_use["fitted"]])
    columns = {name: stepper.storage.view("live")[name][points] for name in POINT_COLUMNS}
    columns |= {"label": driver.labels(points), "coordinates": driver.given(points)}
    columns |= {"time": driver.times(points)} if stepper.settings.timed else {}
    clock = {name: int(getattr(stepper.state.clock, name)) for name in StreamClock.__annotations__}
    names = stepper.key_names().take(np.arange(len(counters)))
    waiting = _held(stepper).to_bytes(), stepper.doubted.to_bytes() if stepper.doubted else None
    state = clock, names, keys, in_use, stepper.ids_of(points), columns
    return Snapshot(stepper.settings.plain(), Stats.of(stepper), stepper.widths, *state, *waiting)


def _held(stepper: Stepper) -> Events:
    """The events that wait for a scale. Admitting them again gives the same state."""
    pool, settings, storage = stepper.state.held_pool, stepper.settings, stepper.storage
    rows = np.setdiff1d(np.arange(pool.used), storage.view("held_pool.returned.items")[: pool.returned.size])
    rows = rows[np.lexsort([storage.view("held")[name][rows] for name in ("number", "key")])]
    held, width = storage.view("held")[rows], stepper.state.rules.width or 1
    values: Floats = storage.view("held_values").reshape(-1, width)[rows]
    points = np.where(held["point"] == NONE, held["previous"], held["point"]).astype(np.int64)
    return Events(
        values,
        held["position"].copy(),
        ids=stepper.ids_of(points) if settings.id else None,
        times=held["time"].astype("datetime64[us]") if settings.timed else None,
        keys=stepper.key_names().take(held["key"]) if settings.key else None,
        deletes=held["deletes"].copy(),
        widths=stepper.widths,
    )


def restore(stepper: Stepper, saved: Snapshot) -> None:
    """Bring a new stepper with the same widths to the saved state. Its slots are numbered by last arrival."""
    stepper.find_keys(saved.key_names, len(saved.keys["steps"]), adding=True)
    rules, keys, fitted = stepper.state.rules, saved.slots["key"].astype(np.int64), saved.slots["fitted"]
    # Points and held events are admitted again. Meanwhile no key may be emptied, be fitted, or skip a point.
    kept = rules.idle.length, rules.scale_events, rules.fits_early
    rules.idle.length, rules.scale_events, rules.fits_early = 0, LATEST * stepper.fits_scale, False
    stepper.key_table("keys")["steps"][keys[fitted]] = stepper.settings.lags
    stepper.run(open_slots, keys)
    if len(saved.points["label"]):
        _restore_points(stepper, saved)
    if len(held := Events.from_bytes(saved.held)):
        stepper.buffer(*stepper.readmit(held)[:2])
    rules.idle.length, rules.scale_events, rules.fits_early = kept
    _restore_counters(stepper, saved)
    stepper.doubted = None if saved.doubted is None else Events.from_bytes(saved.doubted)


def _restore_counters(stepper: Stepper, saved: Snapshot) -> None:
    keys = saved.slots["key"]
    for name, column in saved.keys.items():
        table = stepper.key_table("keys")[name] if name in KEY_COLUMNS else stepper.key_table(name)
        if table.size:
            table[: len(column)] = column
    for name in SLOT_COLUMNS:
        stepper.slots[name][: len(keys)] = saved.slots[name]
    for name in ("now", "next_label"):
        stepper.driver.keys[name][: len(keys)] = saved.keys[name][keys]
    stepper.state.clock = StreamClock(**saved.clock)
    saved.stats.restore(stepper)


def _restore_points(stepper: Stepper, saved: Snapshot) -> None:
    columns, keys = saved.points, np.repeat(saved.slots["key"], saved.slots["size"])
    events = Events(columns["coordinates"], np.arange(len(keys)), saved.ids)
    events.keys = saved.key_names.take(keys) if stepper.settings.key else None
    events.times = columns["time"].view("datetime64[us]") if "time" in columns else None
    stepper.driver.engine.point_table.pool.wanted = len(keys) + 1  # so that the tables grow once
    admitted, coordinates, _ = stepper.readmit(events)
    stepper.run(steps.fill_keys, admitted, stepper.announce(admitted, coordinates), coordinates.ravel())
    points, labels = admitted["point"].astype(np.int64), columns["label"]
    stepper.driver.restore_labels(points, labels, saved.stats.clusters)
    for name in columns.keys() & POINT_COLUMNS:
        stepper.storage.view("live")[name][points] = columns[name]
