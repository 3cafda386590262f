"""The stored form of a stream: `Stream.save`, `replay --save` and the service's snapshots.

A header (magic, version, CRC-32 of the rest) is followed by MessagePack, with arrays in NumPy's own format.
It holds the logical state only, so the kernels' tables stay free to change. Loading runs no code.
"""

import io
import struct
import zlib
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from incdbscan.engine.arrays import Floats
from incdbscan.engine.kernels.containers import NONE
from incdbscan.errors import StateError
from incdbscan.stream import snapshot_1
from incdbscan.stream.events import Events
from incdbscan.stream.kernels import steps
from incdbscan.stream.stats import Stats
from incdbscan.stream.stepper import Stepper
from incdbscan.stream.texts import Texts

MAGIC = b"INCDBPIPE"
VERSION = 2
HEADER = struct.Struct(f"<{len(MAGIC)}sHI")

Columns = dict[str, NDArray[Any]]
KEY_COLUMNS = ("steps", "first_time", "episodes", "last_alert", "episode")
ENGINE_KEY_COLUMNS = ("next_label", "now")


class Snapshot(msgspec.Struct):
    settings: dict[str, Any]
    stats: Stats
    widths: tuple[int, ...] | None
    key_names: Texts  # of the keys that are not waiting for a scale
    keys: Columns
    ids: Texts  # of their live points: key by key, in order of arrival
    points: Columns
    held: bytes  # `Events.to_bytes()` of the other keys
    baseline: bytes | None = None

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


def capture(stepper: Stepper) -> Snapshot:
    driver, own = stepper.driver, stepper.key_table("keys")
    keys = np.flatnonzero(own["held"] == 0)
    key_columns = {name: own[name][keys] for name in KEY_COLUMNS}
    key_columns |= {name: driver.keys[name][keys] for name in (*ENGINE_KEY_COLUMNS, "size")}
    key_columns |= {name: stepper.key_table(name)[keys] for name in ("divisors", "recent")}
    points = driver.live_points(keys)
    columns = {name: stepper.storage.view("live")[name][points] for name in ("step", "alerted")}
    columns |= {"label": driver.labels(points), "coordinates": driver.given(points)}
    columns |= {"time": driver.times(points)} if stepper.settings.timed else {}
    state = stepper.key_names().take(keys), key_columns, stepper.ids_of(points), columns
    return Snapshot(
        stepper.settings.plain(), Stats.of(stepper), stepper.widths, *state, _held(stepper).to_bytes()
    )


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
    """Bring a new stepper with the same settings and widths to the saved state."""
    count = len(stepper.find_keys(saved.key_names, len(saved.keys["steps"]), adding=True))
    stepper.key_table("keys")["steps"] = stepper.settings.lags  # so that each saved point is made again
    if len(saved.points["label"]):
        _restore_points(stepper, saved)
    own, engine_keys, duration = (
        stepper.key_table("keys"),
        stepper.driver.keys[:count],
        stepper.state.rules.duration,
    )
    for table, names in ((own, KEY_COLUMNS), (engine_keys, ENGINE_KEY_COLUMNS)):
        for name in names:
            table[name] = saved.keys[name]
    own["fitted"] = True
    if duration:
        engine_keys["horizon"] = engine_keys["now"] - duration
    for name in ("divisors", "recent"):
        if (table := stepper.key_table(name)).size:
            table[:] = saved.keys[name]
    saved.stats.restore(stepper)
    if len(held := Events.from_bytes(saved.held)):
        stepper.buffer(*stepper.admit(held)[:2])


def _restore_points(stepper: Stepper, saved: Snapshot) -> None:
    columns, keys = saved.points, np.repeat(np.arange(len(saved.keys["size"])), saved.keys["size"])
    events = Events(columns["coordinates"], np.arange(len(keys)), saved.ids)
    events.keys = saved.key_names.take(keys) if stepper.settings.key else None
    events.times = columns["time"].view("datetime64[us]") if "time" in columns else None
    stepper.driver.engine.point_table.pool.wanted = len(keys) + 1  # so that the tables grow once
    admitted, coordinates, _ = stepper.admit(events)
    stepper.run(steps.fill_keys, admitted, stepper.announce(admitted, coordinates), coordinates.ravel())
    points, labels = admitted["point"].astype(np.int64), columns["label"]
    stepper.driver.restore_labels(points, labels, saved.stats.clusters)
    for name in ("step", "alerted"):
        stepper.storage.view("live")[name][points] = columns[name]
