"""Scoring events against a saved model of normal behaviour, which they do not change."""

from typing import Any

import numpy as np

import incdbscan
from consumers.errors import InputError
from consumers.pipeline.events import Events, Mask, Rejection
from consumers.pipeline.features import Scaling
from consumers.pipeline.groups import NO_KEY, group
from consumers.pipeline.settings import plain
from consumers.pipeline.snapshot import Snapshot
from consumers.pipeline.windows import Arrivals, Pushed, gather

NAME = "the --baseline model"
MODEL_OPTIONS = ("features", "eps", "min_samples", "metric", "p", "scale", "lags")


def baseline_options(data: bytes, given: dict[str, Any]) -> dict[str, Any]:
    """The given options, completed with those that the model was made with. A frozen model has no window."""
    saved = Snapshot.from_bytes(data, NAME)
    saved.require_settings({name: plain(given[name]) for name in MODEL_OPTIONS if name in given}, NAME)
    model = {name: saved.settings[name] for name in MODEL_OPTIONS}
    model = {name: tuple(value) if isinstance(value, list) else value for name, value in model.items()}
    return {"key": saved.settings["key"]} | given | model | {"window": None, "baseline": data}


class Baseline:
    """A model saved with --key judges each key by its own points; one saved without judges all keys."""

    def __init__(self, data: bytes, scaling: Scaling, score_all: bool) -> None:
        saved = Snapshot.from_bytes(data, NAME)
        self._keyed, self._score_all = saved.settings["key"] is not None, score_all
        self._models = {key: window.model for key, window in saved.load_windows().items()}
        if not self._models:
            raise InputError(f"{NAME} has no points")
        scaling.fitted = {key: np.array(divisors) for key, divisors in saved.divisors.items()}
        if not self._keyed:
            scaling.common = scaling.of(NO_KEY)

    def strangers(self, events: Events) -> list[Rejection]:
        """The events whose key has no model."""
        if not self._keyed:
            return []
        groups, order = group(events)
        return [
            events.reject(row, "invalid", f"{NAME} has no points for the key {key!r}")
            for key, start, end in zip(groups.keys, groups.starts, groups.ends, strict=True)
            if key not in self._models
            for row in order[start:end].tolist()
        ]

    def push(self, arrivals: Arrivals) -> Pushed:
        """An event is noise if no core of the model is within eps of it. A delete is an empty step."""
        pushed = gather([], arrivals)
        for key, start, end in zip(arrivals.keys, arrivals.starts, arrivals.ends, strict=True):
            model = self._models[key if self._keyed else NO_KEY]
            rows = start + np.flatnonzero(~arrivals.deletes[start:end])
            noise = model.predict(arrivals.points[rows]) < 0
            pushed.roles[rows] = np.where(noise, incdbscan.Role.NOISE, incdbscan.Role.BORDER)
            scored = rows if self._score_all else rows[noise]
            pushed.scores[scored] = model.outlier_scores(arrivals.points[scored])
        return pushed

    def drop_empty(self, keys: list[str]) -> Mask:
        """No key has a window of its own."""
        return np.ones(len(keys), np.bool_)
