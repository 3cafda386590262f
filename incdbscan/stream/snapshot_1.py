"""Opens format 1 of a stream's snapshot, in which each key's points were a saved `SlidingWindow`."""

from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from incdbscan.engine import saving
from incdbscan.engine.arrays import Ints
from incdbscan.engine.kernels.containers import NONE
from incdbscan.stream.kernels.state import NEW_CLOCK, NO_TIME
from incdbscan.stream.stats import Stats
from incdbscan.stream.texts import TEXT, Texts

EPISODE = [("number", "<i8"), ("alerts", "<i8"), ("score", "<f8")]
EPISODE += [(name, "<i8") for name in ("first_step", "last_step", "first_time", "last_time")]
COUNTERS = [(name, "<i8") for name in ("steps", "first_time", "now", "first_label", "next_label", "episodes")]
UNKNOWN_STEP = -1


class _Saved(msgspec.Struct):
    settings: dict[str, Any]
    stats: Stats
    keys: list[str]
    counters: bytes
    windows: dict[str, bytes]
    suspects: list[tuple[str, str | int]]
    divisors: dict[str, list[float]]
    held: bytes


def migrate(body: memoryview) -> dict[str, Any]:
    """The fields of a `Snapshot`."""
    saved = msgspec.msgpack.decode(body, type=_Saved)
    width, lags = len(saved.settings["features"]), saved.settings["lags"]
    rest = [
        ("in_episode", "?"),
        ("last_alert", "<i8"),
        ("episode", EPISODE),
        ("recent", "<f8", ((lags - 1) * width,)),
    ]
    counters = np.frombuffer(saved.counters, np.dtype([*COUNTERS, *rest])).copy()
    keys = {
        name: counters[name] for name in ("steps", "first_time", "now", "next_label", "episodes", "recent")
    }
    slots = {name: np.zeros(len(counters), np.int64) for name in ("size", "arrived_at", "off_clock")}
    slots |= {"key": np.arange(len(counters)), "fitted": np.ones(len(counters), np.bool_)}
    slots |= _pager(saved, counters)
    keys["divisors"] = np.array([saved.divisors.get(key, [1.0] * width) for key in saved.keys])
    divisors = saved.settings["scale"] if isinstance(saved.settings["scale"], list) else None
    ids: list[str] = []
    parts, suspects = [], set(saved.suspects)
    for row, key in enumerate(saved.keys):
        if key in saved.windows:
            header, arrays = saving.decode(saved.windows[key])
            own_ids = header["ids"] if "ids" in header else arrays["ids"].tolist()
            slots["size"][row], labels = len(own_ids), arrays["labels"]
            coordinates = arrays["points"].reshape(-1, width * lags)
            ids += map(str, own_ids)
            parts.append({
                "step": arrays.get("ids", np.full(len(labels), UNKNOWN_STEP)),
                "alerted": np.array([(key, id) in suspects for id in own_ids], np.bool_),
                "label": np.where(labels < 0, labels, labels + counters["first_label"][row]),
                "coordinates": coordinates,
                "time": arrays.get("times", np.full(len(labels), NO_TIME)),
                "values": coordinates[:, -width:] * (divisors or keys["divisors"][row]),
            })  # fmt: skip
    points = (
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        if parts
        else {"label": np.empty(0)}
    )
    texts = {"key_names": Texts.of(pa.array(saved.keys, TEXT)), "ids": Texts.of(pa.array(ids, TEXT))}
    clock = NEW_CLOCK | {"latest": int(counters["now"].max(initial=NO_TIME))}
    kept = {
        "settings": saved.settings | {"idle": "never"},
        "stats": saved.stats,
        "held": saved.held,
        "clock": clock,
    }
    slots["pager.points"] = slots["size"]
    clock["last_key"] = int(counters["now"].argmax()) if len(counters) else NONE
    tables = {
        "keys": keys,
        "slots": slots,
        "points": points,
        "clusters": _clusters(counters, slots["size"], points["label"]),
    }
    return kept | texts | tables | {"widths": (1,) * width}


def _pager(saved: _Saved, counters: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """An open episode carries on, as if its last alert had been its one page."""
    episode, is_open = counters["episode"], counters["in_episode"]
    last = {"step": episode["last_step"], "clock": episode["last_time"]}
    last["clock" if isinstance(saved.settings["episode_gap"], str) else "step"] = counters["last_alert"]
    columns = {f"episode.{name}": episode[name] for name, _ in EPISODE}
    columns |= {
        f"{moment}.{name}": column for moment in ("paged", "stirred") for name, column in last.items()
    }
    columns["episode.score"] = np.where(np.isnan(episode["score"]), -np.inf, episode["score"])
    columns["outlier.peak"] = np.where(is_open & np.isfinite(episode["score"]), episode["score"], 0)
    columns |= {"episode.pages": is_open, "first_own_label": counters["next_label"]}
    return {f"pager.{name}": column for name, column in columns.items()}


def _clusters(counters: NDArray[Any], sizes: Ints, labels: NDArray[Any]) -> dict[str, Any]:
    """Their births are unknown, and they count as changed at their keys' last steps."""
    pairs = np.unique(np.column_stack([np.repeat(np.arange(len(sizes)), sizes), labels])[labels >= 0], axis=0)
    own = counters[pairs[:, 0].astype(np.int64)]
    columns = {"changed_step": own["steps"] - 1, "changed_time": own["now"], "since": NO_TIME}
    return columns | {
        "born.step": 0,
        "born.clock": 0,
        "of_age": True,
        "unannounced": False,
        "unsummarised": True,
    }
