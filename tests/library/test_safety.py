"""Threads, Ctrl-C, failures halfway, and reads outside a table."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from incdbscan import IncrementalDBSCAN, Interrupted, SlidingWindow
from incdbscan.engine.storage import Storage
from tests.library.second_opinion import assert_agrees

ROOT = Path(__file__).parents[2]


def python(*arguments, **variables):
    return subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, cwd=ROOT, capture_output=True, text=True
    )


def test_threads_may_share_a_model():
    model = IncrementalDBSCAN(1, 4)

    def work(seed):
        for X in np.random.default_rng(seed).random((40, 50, 2)) * 60:
            ids = model.insert(X).inserted
            np.testing.assert_array_equal(model.points(ids), X)
            model.delete(ids[:20])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert len(model) == 4 * 40 * 30
    assert_agrees(model)


def test_ctrl_c_stops_a_push_between_steps(monkeypatch):
    X = np.random.default_rng(0).random((30_000, 2)) * 50
    window, undisturbed = (SlidingWindow(IncrementalDBSCAN(1, 4), size=3000) for _ in range(2))
    handler, grow = signal.getsignal(signal.SIGINT), Storage.grow
    with monkeypatch.context() as patch:  # storage grows in the middle of a step
        patch.setattr(Storage, "grow", lambda storage: (signal.raise_signal(signal.SIGINT), grow(storage)))
        with pytest.raises(Interrupted) as caught:
            window.push(X)
    done = len(caught.value.changes.inserted)
    assert 0 < done < len(X)
    assert signal.getsignal(signal.SIGINT) is handler
    assert list(caught.value.changes) == list(undisturbed.push(X[:done]))
    np.testing.assert_array_equal(window.push(X[done:]).new_labels, undisturbed.push(X[done:]).new_labels)


def test_a_step_that_breaks_halfway_disables_the_model():
    model = IncrementalDBSCAN(1, 2, lambda a, b: abs(1 // int(a[0]) - 1 // int(b[0])))
    model.insert([[1], [2]])
    with pytest.raises(ZeroDivisionError):
        model.predict([[0]])
    assert model.labels().tolist() == [0, 0]
    with pytest.raises(ZeroDivisionError):
        model.insert([[3], [0]])
    for use in (model.labels, model.to_bytes, lambda: model.insert([[1]])):
        with pytest.raises(RuntimeError, match="stopped halfway"):
            use()


def test_the_engine_stays_within_its_tables(tmp_path):
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path), "HISTORY_SEEDS": "1"}
    tests = [f"tests/library/test_{name}.py" for name in ("histories", "scale")]
    tests += [f"tests/stream/test_{name}.py" for name in ("stream", "records", "baseline", "reconfigure")]
    tests += ["-k", "not million and not 1- and not 2- and not portions and not add_up"]
    run = python("-m", "pytest", "-qx", "-p", "no:cacheprovider", *tests, **checked)
    assert run.returncode == 0, run.stdout[-3000:]
    overrun = (
        "import numpy as n, incdbscan as i; i.IncrementalDBSCAN()._clustering.driver.labels(n.array([0]))"
    )
    assert "IndexError" in python("-c", overrun, **checked).stderr
