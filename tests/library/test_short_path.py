"""Calls about one row take a path of their own, which must not show."""

import pickle
import signal
from dataclasses import fields
from itertools import count

import numpy as np
import pytest

from incdbscan import Changes, IncrementalDBSCAN, Interrupted, SlidingWindow
from incdbscan.engine.short_path import ShortPath
from tests.library.second_opinion import assert_agrees

ODD_ROWS = [
    [np.nan, 0],
    [0, 1e200],
    [95, 0],
    [1],
    [[1, 2]],
    ["1", "2"],
    [10**400, 0],
    [1j, 0],
    np.ones(2, "M8[ns]"),
    None,
]
ODD_IDS = [True, 1.0, 1 << 63, -(1 << 63), b"a", "7", 7, np.int32(3), np.str_("p3"), None]


def described(call):
    try:
        result = call()
    except (ValueError, KeyError, TypeError) as error:
        return repr(error)
    if not isinstance(result, Changes):
        return result.dtype, result.tolist()
    rows, copy = (len(result), list(result)), pickle.loads(pickle.dumps(result))
    parts = [getattr(each, field.name) for each in (result, copy) for field in fields(Changes)]
    return rows, [
        (part.dtype, str(part.tolist())) if isinstance(part, np.ndarray) else part for part in parts
    ]


def random_call(random, window, width, named):
    model, x = window.model, (random.integers(3) + random.normal(0, 0.4, width)).round(1)
    x = [x, x.tolist(), tuple(x), x.astype(np.float32), x.astype(int), x[::-1], np.ma.array(x, mask=x > 2.5)][
        random.integers(7)
    ]
    id = (
        f"p{random.integers(60)}"
        if named
        else [None, random.integers(60), int(random.integers(60))][random.integers(3)]
    )
    x = ODD_ROWS[random.integers(len(ODD_ROWS))] if random.random() < 0.1 else x
    id = ODD_IDS[random.integers(len(ODD_IDS))] if len(model) and random.random() < 0.1 else id
    time, scores = (window.now or 0) + random.integers(-45, 9), [False, True, "noise"][random.integers(3)]
    return [
        lambda: model.insert_one(x, id),
        lambda: model.delete_one(id),
        lambda: window.push([x], None if id is None else [id], [time], scores=scores),
        lambda: model.predict([x]),
        lambda: model.outlier_scores([x]),
        lambda: model.reconfigure(min_samples=4),
    ][random.choice(6, p=[0.3, 0.15, 0.4, 0.07, 0.07, 0.01])]


@pytest.mark.parametrize(
    ("options", "extent", "width", "named"),
    [
        ({"eps": 0.3}, {"size": 40}, 2, False),
        ({"eps": 30_000, "metric": "geo"}, {"duration": 40}, 2, True),
        ({"eps": 0.3, "index": "brute"}, {"size": 40}, 2, True),
        ({"eps": 1.2}, {}, 9, False),
    ],
    ids=str,
)
def test_it_gives_what_the_general_path_gives(options, extent, width, named, monkeypatch):
    def history():
        random, window = (
            np.random.default_rng(0),
            SlidingWindow(IncrementalDBSCAN(min_samples=3, **options), **extent),
        )
        return [described(random_call(random, window, width, named)) for _ in range(1500)]

    step, taken = ShortPath.step, []
    monkeypatch.setattr(ShortPath, "step", lambda *call: taken.append(step(*call)) or taken[-1])
    short = history()
    assert sum(changes is not None for changes in taken) > 500
    monkeypatch.setattr("incdbscan.engine.clustering.ShortPath", lambda _: None)
    assert short == history()


def test_ctrl_c_at_any_moment_leaves_whole_steps():
    random, model, numbers, interrupted = np.random.default_rng(0), IncrementalDBSCAN(0.02, 4), count(), 0
    points = random.random((3000, 2)).tolist()
    model.insert([[0, 0], [1, 1]], ["p0", "p1"])
    model.insert_one([0, 0], "p0")
    former = signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        for delay in random.uniform(1e-5, 3e-4, 1000):
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                for number in numbers:
                    model.insert_one(points[number % 2999], f"p{number % 3000}")
            except Interrupted as error:
                interrupted += 1
                assert model.points(error.changes.inserted).tolist() == [points[number % 2999]]
            except KeyboardInterrupt:
                pass
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, former)
    assert interrupted > 100
    assert_agrees(model)
