"""The stored form of a stream: `Stream.save`, `replay --save` and the service's snapshots.

A header (magic, version, CRC-32 of the rest) is followed by MessagePack, with arrays in NumPy's own format.
It holds the logical state only, so the kernels' tables stay free to change. Loading runs no code.
"""

import io
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from incdbscan.engine.arrays import Floats, Ints
from incdbscan.engine.kernels.containers import NONE
from incdbscan.errors import StateError
from incdbscan.stream import snapshot_1
from incdbscan.stream.events import Events
from incdbscan.stream.kernels.state import StreamClock
from incdbscan.stream.settings import FIXED_SETTINGS, RECLUSTERING_SETTINGS, Settings
from incdbscan.stream.stats import Stats
from incdbscan.stream.stepper import Stepper
from incdbscan.stream.texts import Texts

MAGIC = b"INCDBPIPE"
VERSION = 2
HEADER = struct.Struct(f"<{len(MAGIC)}sHI")

Columns = dict[str, NDArray[Any]]
KEY_COLUMNS = ("steps", "first_time", "now", "next_label", "episodes")
SLOT_COLUMNS = ("key", "fitted", "arrived_at", "off_clock", "summary_period", "pager")
CLUSTER_COLUMNS = ("since", "born", "changed_step", "changed_time", "of_age", "unannounced", "unsummarised")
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
    clusters: Columns  # slot by slot, by label
    held: bytes  # `Events.to_bytes()` of the keys that wait for a scale, which have no points here
    doubted: bytes | None = None
    baseline: bytes | None = None
    kept: Texts | None = None  # of the live points
    from_format_1: bool = False

    def require_fit(self, settings: Settings, reconfigure: bool = False) -> bool:
        """Refuse settings with which this state cannot go on. Returns whether they recluster it."""
        wanted = settings.plain()
        require_settings(self.settings, {name: wanted[name] for name in FIXED_SETTINGS})
        was_timed = Events.from_bytes(self.held).times is not None
        if settings.timed != was_timed and self.stats.steps + self.stats.held:
            raise StateError(
                "without `time`, a duration cannot bring times into a saved state that has none, "
                "nor can the last one be taken out"
            )
        if not reconfigure:
            advice = "; `reconfigure` clusters its points again with these"
            require_settings(
                self.settings, {name: wanted[name] for name in RECLUSTERING_SETTINGS}, advice=advice
            )
        return any(self.settings[name] != wanted[name] for name in RECLUSTERING_SETTINGS)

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
                return Snapshot(**snapshot_1.migrate(body), from_format_1=True)
            return msgspec.msgpack.decode(
                body, type=Snapshot, dec_hook=lambda _, raw: np.load(io.BytesIO(raw))
            )
        except msgspec.DecodeError as error:
            raise StateError(f"{name} is damaged: {error}") from error


def _array_bytes(array: NDArray[Any]) -> memoryview:
    np.save(file := io.BytesIO(), np.ascontiguousarray(array), allow_pickle=False)
    return file.getbuffer()


def require_settings(
    saved: dict[str, Any], wanted: dict[str, Any], name: str = "the saved state", advice: str = ""
) -> None:
    """Refuse, by name, any of the `wanted` settings that differ from the saved ones."""
    differences = [
        f"`{setting}` {_shown(saved.get(setting))}, not {_shown(value)}"
        for setting, value in wanted.items()
        if saved.get(setting) != value
    ]
    if differences:
        raise StateError(f"{name} was made with other settings: {'; '.join(differences)}{advice}")


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "unset" if value is None else str(value)


def capture(stepper: Stepper) -> Snapshot:
    driver, counters, slots = stepper.driver, stepper.counters(), stepper.slots_by_arrival()
    keys = {name: counters[name].copy() for name in KEY_COLUMNS}
    keys |= {
        name: stepper.key_table(name).copy()
        for name in ("divisors", "recent", "ranges")
        if not stepper.state.rules.frozen or name == "recent"
    }
    in_use = dict(leaves(stepper.slots[slots], SLOT_COLUMNS))
    in_use["size"] = driver.keys["size"][slots] * in_use["fitted"]
    points = driver.live_points(slots[in_use["fitted"]])
    ids, kept = stepper.texts_of(points)
    return Snapshot(
        settings=stepper.settings.plain(),
        stats=Stats.of(stepper),
        widths=stepper.widths,
        clock={name: int(getattr(stepper.state.clock, name)) for name in StreamClock.__annotations__},
        key_names=stepper.key_names().take(np.arange(len(counters))),
        keys=keys,
        slots=in_use,
        ids=ids,
        points=_points(stepper, points),
        clusters=_clusters(stepper, slots),
        held=_held(stepper).to_bytes(),
        doubted=stepper.doubted.to_bytes() if stepper.doubted else None,
        kept=kept if stepper.settings.keep else None,
    )


def leaves(table: NDArray[Any], names: Iterable[str], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """Views of a table's fields, by dotted name."""
    for name in names:
        if inner := table.dtype[name].names:
            yield from leaves(table[name], inner, f"{prefix}{name}.")
        else:
            yield prefix + name, table[name]


def _points(stepper: Stepper, points: Ints) -> Columns:
    driver = stepper.driver
    columns = {name: stepper.storage.view("live")[name][points] for name in POINT_COLUMNS}
    columns |= {
        "label": driver.labels(points),
        "role": driver.field("role", points),
        "coordinates": driver.given(points),
    }
    columns |= {"time": driver.times(points)} if stepper.settings.timed else {}
    return columns | ({"values": stepper.values_of(points)} if stepper.settings.scale else {})


def _clusters(stepper: Stepper, slots: Ints) -> Columns:
    ranks = np.zeros(len(stepper.slots), np.int64)
    ranks[slots] = np.arange(len(slots))
    live = stepper.clusters[stepper.clusters["slot"] != NONE]
    return dict(leaves(live[np.lexsort((live["label"], ranks[live["slot"]]))], CLUSTER_COLUMNS))


def _held(stepper: Stepper) -> Events:
    """The events that wait for a scale. Admitting them again gives the same state."""
    pool, settings, storage = stepper.state.held_pool, stepper.settings, stepper.storage
    rows = np.setdiff1d(np.arange(pool.used), storage.view("held_pool.returned.items")[: pool.returned.size])
    rows = rows[np.lexsort([storage.view("held")[name][rows] for name in ("number", "key")])]
    held, width = storage.view("held")[rows], stepper.state.rules.width or 1
    values: Floats = storage.view("held_values").reshape(-1, width)[rows]
    ids, kept = stepper.texts_of(
        np.where(held["point"] == NONE, held["previous"], held["point"]).astype(np.int64)
    )
    return Events(
        values,
        held["position"].copy(),
        ids=ids if settings.id else None,
        times=held["time"].astype("datetime64[us]") if settings.timed else None,
        keys=stepper.key_names().take(held["key"]) if settings.key else None,
        deletes=held["deletes"].copy(),
        widths=stepper.widths,
        kept=kept if settings.keep else None,
    )
