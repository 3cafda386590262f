"""Seeded random histories: every step's output must equal the oracle's."""

import copy
import os
import pickle
from typing import NamedTuple

import numpy as np
import pytest

from incdbscan import IncrementalDBSCAN, SlidingWindow
from incdbscan.engine.indexes.index_bridge import INDEXES
from tests.library.invariants import check_forest
from tests.oracle import Oracle

SEEDS = range(int(os.environ.get("HISTORY_SEEDS", "3")))


class World(NamedTuple):
    draw: object
    eps: float
    metric: object = "euclidean"
    p: float | None = None


def grid(side, dimensions):
    return lambda rng, n: rng.integers(0, side, (n, dimensions)).astype(float)


def uniform(side, dimensions, offset=0):
    return lambda rng, n: rng.random((n, dimensions)) * side + offset


def clumps(dimensions, spread):
    centres = np.random.default_rng(0).normal(size=(4, dimensions))
    return lambda rng, n: (
        centres[rng.integers(0, 4, n)] + rng.normal(size=(n, dimensions)) * spread * rng.random((n, 1))
    )


def near_pole_and_date_line(rng, n):
    polar = np.c_[90 - rng.random(n) * 4, rng.uniform(-180, 180, n)]
    dated = np.c_[rng.random(n) * 4, (rng.uniform(-3, 3, n) + 360) % 360 - 180]
    return np.where(rng.random((n, 1)) < 0.5, polar, dated)


def no_triangle(a, b):
    return min(abs(a[0] - b[0]) * 3, abs(a[1] - b[1]) + abs(a[0] - b[0]) / 4)


WORLDS = {
    "line": World(grid(45, 1), 1),
    "grid": World(grid(10, 2), 1),
    "wide grid": World(grid(16, 2), 2),
    "copies": World(grid(3, 2), 1),
    "plane": World(uniform(8, 2), 1),
    "crowded": World(uniform(1.6, 2), 1),
    "offset": World(uniform(4, 3, 1.7e9), 1),
    "manhattan": World(grid(7, 3), 2, "manhattan"),
    "chebyshev": World(grid(13, 2), 1, "chebyshev"),
    "minkowski 3": World(grid(16, 2), 2, "minkowski", 3),
    "minkowski 1.5": World(uniform(7, 2), 1, "minkowski", 1.5),
    "cosine": World(uniform(2, 3, -1), 0.05, "cosine"),
    "geo": World(near_pole_and_date_line, 110_000, "geo"),
    "haversine": World(lambda rng, n: np.radians(near_pole_and_date_line(rng, n)), 0.017, "haversine"),
    "12-D": World(clumps(12, 0.6), 1.3),
    "64-D": World(clumps(64, 0.2), 1),
    "64-D cosine": World(clumps(64, 0.5), 0.06, "cosine"),
    "all near, no group": World(lambda rng, n: rng.normal(size=(n, 40)) * 0.1, 1),
    "own metric": World(grid(24, 2), 1, no_triangle),
}


def indexes_for(world):
    return ["auto"] if callable(world.metric) else INDEXES


def check_output(changes, expected):
    assert [tuple(row) for row in changes] == expected[0]
    assert [tuple(event) for event in changes.cluster_events] == expected[1]


def check_state(model, oracle, queries):
    assert model.ids.tolist() == list(oracle.live)
    assert list(zip(model.labels(), model.roles(), strict=True)) == [oracle.state[id] for id in oracle.live]
    assert model.noise_count == sum(label < 0 for label, _ in oracle.state.values())
    assert model.predict(queries).tolist() == oracle.predict(queries).tolist()
    np.testing.assert_allclose(model.outlier_scores(queries), oracle.scores(queries), rtol=1e-7, atol=1e-7)
    if len(model):
        np.testing.assert_array_equal(model.points(), [x for x, _ in oracle.live.values()])
        np.testing.assert_array_equal(model.neighbour_counts(), oracle.counts(model.points()))
    for label, cluster in model.clusters().items():
        members = [id for id in oracle.live if oracle.state[id][0] == label]
        assert (model.members(label).tolist(), cluster.size) == (members, len(members))
        assert (
            oracle.state[cluster.example] == (label, 3)
            and cluster.age == oracle.arrivals - oracle.births[label]
        )
    for query, distances in zip(queries, oracle.distances(queries), strict=True):
        found = [distances[list(oracle.live).index(id)] for id in model.neighbours(query).tolist()]
        assert found == pytest.approx(sorted(distances[distances <= oracle.eps]))


def reopen(rng, subject, world):
    """Now and then, carry on with a copy."""
    function = world.metric if callable(world.metric) else None
    ways = [
        lambda: type(subject).from_bytes(subject.to_bytes(), function),
        lambda: pickle.loads(pickle.dumps(subject)),
        lambda: copy.deepcopy(subject),
    ]
    return ways[rng.integers(3)]() if rng.random() < 0.04 else subject


def start(name, seed):
    world, rng = WORLDS[name], np.random.default_rng([seed, *name.encode()])
    min_samples = int(rng.choice([1, 2, 3, 4, 5, 9]))
    settings = {"eps": world.eps, "min_samples": min_samples, "metric": world.metric, "p": world.p}
    models = [IncrementalDBSCAN(index=index, **settings) for index in indexes_for(world)]
    as_id = str if rng.random() < 0.3 else int
    return world, rng, Oracle(**settings), models, as_id, 4 if rng.random() < 0.3 else 2


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", WORLDS)
def test_updates_match_the_oracle(name, seed):
    world, rng, oracle, models, as_id, weight_limit = start(name, seed)
    id_range = 40 if callable(world.metric) else 160
    for step in range(50):
        most = rng.choice([1, 2, 6, 40])
        X = world.draw(rng, rng.integers(0, most + 1))
        ids = [as_id(id) for id in rng.integers(0, id_range, len(X))]
        weights = rng.integers(1, weight_limit if step > 10 else 2, len(X))
        live = list(oracle.live)
        to_delete = [live[at] for at in rng.permutation(len(live))[: rng.integers(0, most * 0.6 + 2)]]
        expected = oracle.step(zip(ids, X, weights, strict=True), to_delete)
        queries = world.draw(rng, 5)
        for model in models:
            check_output(model.update(X, ids, weights, delete=to_delete), expected)
            check_forest(model)
            if step % 12 == 1:
                check_state(model, oracle, queries)
        if step % 20 == 12:
            oracle.eps, oracle.min_samples = world.eps * rng.choice([0.5, 1, 2]), int(rng.integers(1, 7))
            expected = oracle.step()
            for model in models:
                check_output(model.reconfigure(oracle.eps, oracle.min_samples), expected)
        models = [reopen(rng, model, world) for model in models]


class WindowOracle:
    def __init__(self, oracle, size=None, duration=None):
        self.oracle, self.size, self.duration = oracle, size or np.inf, duration or np.inf
        self.times, self.now = {}, -np.inf

    def expired(self, time):
        self.now = max(self.now, time)
        return [id for id in self.oracle.live if self.times[id] <= self.now - self.duration]

    def push(self, X, ids, times, weights, deletes):
        changes, events, skipped, scores = [], [], [], []
        for step, (x, id, time, weight, deleting) in enumerate(
            zip(X, ids, times, weights, deletes, strict=True)
        ):
            scores.append(np.nan)
            if (id not in self.oracle.live) if deleting else (time <= self.now - self.duration):
                skipped.append(step)
                continue
            self.times[id] = time
            others = [other for other in self.oracle.live if other != id]
            gone = self.expired(time) + (
                [id] if deleting else others[: int(max(len(others) + 1 - self.size, 0))]
            )
            rows, happenings = self.oracle.step([] if deleting else [(id, x, weight)], gone, step)
            changes, events = changes + rows, events + happenings
            if not deleting:
                scores[-1] = self.oracle.scores([x])[0]
        return (changes, events), skipped, scores


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", WORLDS)
def test_windows_match_the_oracle(name, seed):
    world, rng, oracle, models, as_id, weight_limit = start(name, seed)
    length = int(rng.choice([7, 25] if callable(world.metric) else [7, 40, 90]))
    extent = {"size": length} if seed % 2 else {"duration": length}
    windows, expected_window = (
        [SlidingWindow(model, **extent) for model in models],
        WindowOracle(oracle, **extent),
    )
    pushed = 0
    while pushed < 180:
        rows = int(rng.choice([1, 3, 30]))
        X, weights, deletes = (
            world.draw(rng, rows),
            rng.integers(1, weight_limit, rows),
            rng.random(rows) < 0.1,
        )
        ids = [as_id(id) for id in rng.integers(0, 3 * length, rows)]
        times = pushed + np.arange(rows) - rng.geometric(0.15, rows) + (0.5 if pushed > 90 else 0)
        pushed += rows
        expected, skipped, scores = expected_window.push(X, ids, times, weights, deletes)
        for window in windows:
            changes = window.push(X, ids, times, weights, scores=True, deletes=deletes)
            check_output(changes, expected)
            assert changes.skipped.tolist() == skipped
            assert changes.late.tolist() == [ids[step] for step in skipped if not deletes[step]]
            np.testing.assert_allclose(changes.scores, scores, rtol=1e-7, atol=1e-7)
            assert ((changes.arrival_roles == 3) == (changes.scores <= 1)).all()
            check_forest(window.model)
        if "duration" in extent and rng.random() < 0.1:
            expected = oracle.step([], expected_window.expired(pushed + 3))
            for window in windows:
                check_output(window.advance(pushed + 3), expected)
        if rng.random() < 0.05:
            oracle.min_samples = int(rng.integers(1, 7))
            expected = oracle.step()
            for window in windows:
                check_output(window.model.reconfigure(min_samples=oracle.min_samples), expected)
        windows = [reopen(rng, window, world) for window in windows]
    queries = world.draw(rng, 5)
    for window in windows:
        check_state(window.model, oracle, queries)
