"""Scoring events against a saved model of normal behaviour, which they do not change."""

from typing import Any

import numpy as np

from incdbscan.engine import reconfiguring, saving, snapshots
from incdbscan.engine.arrays import NO_INTS, Floats, Ints
from incdbscan.engine.clustering import Clustering
from incdbscan.errors import InputError
from incdbscan.stream.events import Events, Refusal
from incdbscan.stream.settings import Settings, plain
from incdbscan.stream.snapshot import Snapshot, require_settings
from incdbscan.stream.stepper import Stepper, Steps

NAME = "the `baseline` model"
MODEL_SETTINGS = ("metric", "p")
DEFAULTS = ("eps", "min_samples")  # with others, the model's points are clustered again
STREAM_SETTINGS = (*MODEL_SETTINGS, "features", "scale", "lags")


def baseline_settings(given: dict[str, Any]) -> dict[str, Any]:
    """The given settings, completed with those that the model was made with. A frozen model has no window."""
    if given["baseline"].startswith(saving.MAGIC):
        saved, names = saving.decode(given["baseline"]).header, MODEL_SETTINGS
        saved["p"] = saved["p"] or (2.0 if saved["metric"] == "minkowski" else None)
        if isinstance(given.get("scale"), str) or saved["metric"] == "custom":
            raise InputError(
                f"{NAME} is no saved stream, so it needs a named metric, and divisors as any `scale`"
            )
    else:
        saved, names = Snapshot.from_bytes(given["baseline"], NAME).settings, STREAM_SETTINGS  # type: ignore[assignment]
    require_settings(saved, {name: plain(given[name]) for name in names if name in given}, NAME)
    model = {name: tuple(saved[name]) if isinstance(saved[name], list) else saved[name] for name in names}
    return {name: saved.get(name) for name in ("key", *DEFAULTS)} | given | model | {"window": None}


def _load_model(data: bytes, settings: Settings) -> Clustering:
    model = snapshots.restore(saving.decode(data), None)
    if (model.metric.eps, model.min_samples) != (settings.eps, settings.min_samples):
        reconfiguring.reconfigure(model, settings.eps, settings.min_samples)
    return model


class Baseline:
    """A stream saved with a key judges each key by its own points. Any other model judges all keys."""

    def __init__(self, settings: Settings, stream: Stepper | None) -> None:
        """`stream` is the loaded model, unless that is a saved `IncrementalDBSCAN` or window."""
        assert settings.baseline is not None
        self._stream, self._keyed = stream, stream is not None and stream.settings.key is not None
        self._driver = (stream or _load_model(settings.baseline, settings)).driver
        if not self._driver.engine.point_table.size:
            raise InputError(f"{NAME} has no points")
        count, (values, rest) = len(settings.features), divmod(self._driver.dimensions or 0, settings.lags)
        if stream is None and (rest or count not in (1, values)):
            raise InputError(
                f"{NAME} has {self._driver.dimensions} dimensions, which `features` and `lags` do not give"
            )
        self.widths = stream.widths if stream else (values // count,) * count

    def strangers(self, events: Events) -> list[Refusal]:
        """The events whose key has no points in the model."""
        if not (self._stream and self._keyed and events.keys):
            return []
        keys = self._stream.find_keys(events.keys, len(events))
        return [
            Refusal(
                int(events.positions[row]),
                "invalid",
                f"{NAME} has no points for the key {events.keys.get(row)!r}",
            )
            for row in np.flatnonzero((self._stream.sizes(keys) == 0) & ~events.ticks).tolist()
        ]

    def own_keys(self, stepper: Stepper, keys: Ints) -> Ints:
        """The model's keys that judge these keys of a stream."""
        if not (self._stream and self._keyed):
            return np.zeros(len(keys), np.int64)
        return self._stream.find_keys(stepper.key_names().take(keys), len(keys))

    def divisors(self, stepper: Stepper, keys: Ints) -> Floats:
        return (
            self._stream.divisors(self.own_keys(stepper, keys)) if self._stream else stepper.divisors(NO_INTS)
        )

    def assign(self, stepper: Stepper, steps: Steps) -> None:
        """Tell the steps which of the model's keys judges them."""
        keys = self.own_keys(stepper, steps["key"])
        steps["judged_by"] = self._stream.slots_of(keys) if self._stream else keys

    def serve(self, stepper: Stepper) -> None:
        """Become the judge of its events. A floor that is a share goes by the model's range."""
        driver = stepper.judge = self._driver
        slots = np.flatnonzero(driver.keys["size"])
        if width := stepper.state.rules.range_width:
            places, sizes = driver.places(driver.live_points(slots)), driver.keys["size"][slots]
            stepper.storage.lengthen("ranges", len(driver.keys) * width)
            extremes = np.maximum.reduceat(np.hstack([-places, places]), sizes.cumsum() - sizes)
            stepper.storage.view("ranges").reshape(-1, width)[slots] = extremes
