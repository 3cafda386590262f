import os
import pickle
from pathlib import Path

import numpy as np
import pytest

from incdbscan import IncrementalDBSCAN, SlidingWindow, StateError
from incdbscan.engine.saving import MAGIC

FORMAT_1 = Path(__file__).with_name("window-format-1.incdbscan")
NOON = np.datetime64("2024-05-01T12:00")


def example_window():
    window = SlidingWindow(IncrementalDBSCAN(1000, 3, "geo"), duration=np.timedelta64(1, "h"))
    places = [(10, 10), (50, 8), (50.001, 8), (-5, 179.999), (-5, -179.999), (0, 0)]
    window.push(places, list("abcdef"), NOON + np.array([0, 30, 40, 50, 60, 45], "m8[m]"), [3, 2, 1, 1, 2, 1])
    return window


def manhattan(a, b):
    return np.abs(a - b).sum()


def test_format_1_opens_and_goes_on():
    window = SlidingWindow.load(FORMAT_1)
    model = window.model
    assert (model.ids.tolist(), model.labels().tolist()) == (list("bcdef"), [1, 1, 2, 2, -1])
    assert (model.weights().tolist(), window.now) == ([2, 1, 1, 2, 1], NOON + np.timedelta64(60, "m"))
    assert model.points(["e"]).tolist() == [[-5, -179.999]]
    changes = window.push([(0, 0)], ["g"], [NOON + np.timedelta64(90, "m")], [2])
    assert [(event.kind, event.label) for event in changes.cluster_events] == [("died", 1), ("born", 3)]


def test_a_load_between_any_two_steps_changes_nothing(index):
    X = np.random.default_rng(3).integers(0, 7, (120, 2))
    whole, reloaded = (SlidingWindow(IncrementalDBSCAN(1, 3, index=index), size=35) for _ in range(2))
    for row in X:
        reloaded = SlidingWindow.from_bytes(reloaded.to_bytes())
        ours, theirs = reloaded.push([row]), whole.push([row])
        assert (list(ours), ours.cluster_events) == (list(theirs), theirs.cluster_events)


def test_every_cut_and_every_damaged_byte_is_noticed():
    data = example_window().to_bytes()
    for at in range(len(data)):
        with pytest.raises(StateError, match="cut short"):
            SlidingWindow.from_bytes(data[:at])
        with pytest.raises(StateError):
            SlidingWindow.from_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])


def test_other_files_are_named_for_what_they_are():
    data = IncrementalDBSCAN().to_bytes()
    with pytest.raises(StateError, match="format 2, newer"):
        IncrementalDBSCAN.from_bytes(MAGIC + b"\2" + data[len(MAGIC) + 1 :])
    with pytest.raises(StateError, match="not a saved incdbscan"):
        IncrementalDBSCAN.from_bytes(pickle.dumps(IncrementalDBSCAN()))
    with pytest.raises(StateError, match="not a window"):
        SlidingWindow.from_bytes(data)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "model"
    example_window().save(path)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        IncrementalDBSCAN().save(path)
    assert (list(tmp_path.iterdir()), len(IncrementalDBSCAN.load(path))) == ([path], 5)


def test_a_metric_of_your_own_is_passed_again(tmp_path):
    model = IncrementalDBSCAN(2, 2, manhattan)
    model.insert([(0, 0), (1, 1), (3, 3)])
    model.save(tmp_path / "model")
    assert IncrementalDBSCAN.load(tmp_path / "model", manhattan).labels().tolist() == [0, 0, -1]
    with pytest.raises(StateError, match="pass it as metric="):
        IncrementalDBSCAN.load(tmp_path / "model")
    with pytest.raises(StateError, match="do not fit"):
        IncrementalDBSCAN.load(tmp_path / "model", lambda a, b: 0)


def test_a_window_and_its_model_stay_together_in_a_pickle():
    window = example_window()
    model, window = pickle.loads(pickle.dumps((window.model, window)))
    assert window.model is model
