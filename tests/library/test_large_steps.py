"""A large step is clustered in order of place, and its tables grow in place. Neither may show."""

import numpy as np
import pyarrow as pa
import pytest

from incdbscan import IncrementalDBSCAN, Stream
from incdbscan.engine import ordering, storage
from incdbscan.engine.table_memory import LARGE_TABLE, TableMemory
from tests.library.invariants import check_forest
from tests.library.second_opinion import assert_agrees
from tests.library.test_histories import check_output, check_state, start


@pytest.mark.parametrize("name", ["line", "grid", "offset", "chebyshev", "geo", "12-D"])
def test_ordered_steps_match_the_oracle(name, monkeypatch):
    monkeypatch.setattr(ordering, "FEWEST_ROWS", 8)
    monkeypatch.setattr(storage, "LONG_LOG", 8)
    world, rng, oracle, models, as_id, _ = start(name, 0)
    rows, outputs = 50, []
    for step in range(6):
        X, weights = world.draw(rng, rows), rng.integers(1, 3, rows)
        ids = list(map(as_id, rng.choice(3 * rows, rows, replace=step == 3)))
        to_delete = list(oracle.live)[::5]
        expected = oracle.step(zip(ids, X, weights, strict=True), to_delete)
        outputs += [(model.update(X, ids, weights, delete=to_delete), expected) for model in models]
    for (
        changes,
        expected,
    ) in outputs:  # only now, as later steps must not write into a log that was handed over
        check_output(changes, expected)
    for model in models:
        check_forest(model)
        check_state(model, oracle, world.draw(rng, 5))


@pytest.mark.filterwarnings("error")
def test_extreme_coordinates_can_be_ordered():
    places = np.zeros((5000, 2))
    places[1:3, 0] = 1e150, -1e150
    assert sorted(ordering.morton_order(places, 1e-150)) == list(range(5000))


def test_a_restored_stream_keeps_its_keys_and_their_order():
    rng, stream = np.random.default_rng(0), Stream(features="x,y", key="k", eps=1, min_samples=4)
    x, y = rng.random((2, 5000)) * 30
    stream.process(pa.table({"x": x, "y": y, "k": rng.integers(0, 3, 5000)}))
    restored = Stream.from_bytes(stream.to_bytes())
    for key in range(3):
        for column in ("points", "labels", "roles"):
            np.testing.assert_array_equal(
                *(getattr(each.model(key), column)() for each in (stream, restored))
            )
        assert_agrees(restored.model(key))


def test_a_table_keeps_its_rows_and_leaves_old_views_readable():
    memory, rows = TableMemory(np.dtype(np.int64)), LARGE_TABLE // 8
    memory.lengthen(rows)
    memory.items[:] = 7
    memory.lengthen(20 * rows)
    held = memory.items[:rows]
    memory.lengthen(40 * rows)
    assert (held.sum(), memory.items.sum(), len(memory.items)) == (7 * rows, 7 * rows, 40 * rows)


def test_members_follow_the_labels_as_they_change():
    model = IncrementalDBSCAN(1, 2)
    model.insert(np.repeat(np.arange(100) * 2.0, 2)[:, None])
    assert [model.members(label).tolist() for label in range(100)] == np.arange(200).reshape(-1, 2).tolist()
    model.update([[1]], delete=[4, 5])
    model.insert([[-5], [-5], [-9], [-9]])
    assert [model.members(label).tolist() for label in (0, 100)] == [[0, 1, 2, 3, 200], [201, 202]]
    for label in (1, 2):
        with pytest.raises(KeyError):
            model.members(label)
