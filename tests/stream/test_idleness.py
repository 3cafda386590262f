"""Idle keys, ticks, repeats and early fits."""

import pickle
import random
from collections import Counter
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest

from incdbscan import InputError, Stream
from tests.stream.clocks import BASE, KEYED, WINDOW, at, emptied, event, run, steady
from tests.stream.streams import START, parsed


def test_an_idle_key_is_emptied_with_its_last_step_and_its_own_clock():
    stream, records, refused = run(
        KEYED | {"page_on": "new_cluster"},
        [event(0, "q"), event(5, "q"), *steady(10, 400, keys="ab"), event(6, "q")],
    )
    head = {"key": "q", "step": 1, "time": "2024-03-01T00:00:05.000000Z", "idle": True}
    idle = [record for record in records if "idle" in record]
    assert [record.get("cause") or record["kind"] for record in idle] == [
        "expire",
        "expire",
        "died",
        "episode_closed",
    ]
    assert all(record | head == record for record in idle)
    assert (
        not refused
        and stream.points().to_pylist()[-1] | {"key": "q", "step": 2} == stream.points().to_pylist()[-1]
    )


def test_every_form_of_the_records_tells_what_is_idle():
    records = Stream(**KEYED).process([event(0, "q"), *steady(10, 400)])
    assert parsed(records) == list(records) and emptied(records) == {"q"}
    assert records.to_arrow()["idle"].to_pylist() == [record.get("idle") for record in records]


def test_an_emptied_key_goes_on_with_its_labels_and_episodes():
    pair = [event(0, "q"), event(1, "q")]
    _, records, _ = run(
        KEYED | {"page_on": "new_cluster"}, [*pair, *steady(10, 400, keys="ab"), *pair], 9, restart=1
    )
    own = [record for record in records if record["key"] == "q"]
    assert [(each["step"], each["label"]) for each in own if each.get("kind") == "born"] == [(1, 0), (3, 1)]
    assert [each["episode"] for each in own if each.get("kind") == "episode_opened"] == [0, 1]


@pytest.mark.parametrize("seed", range(4))
def test_in_a_sorted_stream_keys_are_emptied_after_a_window_and_before_much_more(seed):
    rng, seconds, events = random.Random(seed), 0, []
    for _ in range(1500):
        seconds += rng.choice([0, 1, 5, 40])
        events.append(event(seconds, rng.randrange(25)))
    stream, last = Stream(**KEYED), {}
    for row, each in enumerate(events):
        for key in emptied(stream.process_one(each)):
            assert each["t"] - last.pop(key) >= timedelta(seconds=WINDOW)
        last[str(each["k"])] = each["t"]
        assert events[max(row - 4, 0)]["t"] - min(last.values()) < timedelta(seconds=WINDOW)


@pytest.mark.parametrize("order", ["Lab", "aLb", "abL", "La", "aL", "LMab"])
@pytest.mark.parametrize("offset", [-86_400, 86_400, -1800, 3000])
@pytest.mark.parametrize("gap", [0, 3600, 200_000])
def test_a_key_with_a_clock_of_its_own_is_never_idle_or_refused_and_makes_no_other_so(order, offset, gap):
    events = steady(0, 1500, keys=order) + steady(1500 + gap, 3000 + gap, keys=order)
    events = [each | {"t": each["t"] + timedelta(seconds=offset * each["k"].isupper())} for each in events]
    events.insert(8, event(10, "quiet"))
    _, records, refused = run(KEYED, events, 100)
    assert not refused
    # After a real gap every key may be emptied once, as its points have expired anyway.
    assert {record["key"] for record in records if record.get("idle") and record["step"] != 149} == {"quiet"}


@pytest.mark.parametrize("block", [False, True])
def test_a_key_that_races_ahead_makes_no_other_idle(block):
    events = steady(0, 60, keys="abR")
    for turn in range(60, 2000, 100):
        racing = (
            steady(3000, 3100, 1, "R") if block and turn == 60 else [] if block else [event(turn * 2.5, "R")]
        )
        events += [*racing, event(turn, "a"), event(turn + 1, "b")]
    assert emptied(run(KEYED, events)[1]) <= {"R"}


def test_a_hundred_thousand_keys_of_three_events_leave_a_window_of_points_and_little_else():
    stream, sizes = Stream(**KEYED | {"emit": "none"}), []
    for start in range(0, 300_000, 3000):
        rows = np.arange(start, start + 3000)
        times = np.datetime64(START, "ms") + rows * 336
        stream.process(pa.table({"k": [f"card-{key:06}" for key in rows // 3], "t": times, "x": rows % 7}))
        sizes.append(stream._stepper.storage.nbytes + stream._stepper.driver.storage.nbytes)
    assert 890 < stream.stats.points < 905 and stream.stats.keys == 100_000
    assert sizes[-1] - sizes[9] < 100 * 90_000


@pytest.mark.parametrize(
    ("settings", "quiet_points"),
    [
        ({"idle": "never"}, 1),
        ({"idle": "1h"}, 1),
        ({"window": 50}, 1),
        ({"window": 50, "idle": "2m"}, 0),
        ({"window": 50, "idle": 70}, 0),
    ],
)
def test_idle_sets_another_length(settings, quiet_points):
    stream, _, _ = run(KEYED | settings, [event(0, "q"), *steady(0, 600, keys="ab")])
    assert len(stream.model("q")) == quiet_points


def test_a_silence_by_the_wall_clock_counts_towards_idleness():
    stream = Stream(**BASE | {"idle": "1m"})
    stream.process(steady(0, 5000, 200))
    assert not len(stream.process(stream.silence(timedelta(seconds=50))))
    stream.process([event(4850)])
    assert not len(stream.process(stream.silence(timedelta(seconds=50))))
    assert {record["idle"] for record in stream.process(stream.silence(timedelta(seconds=10)))} == {True}
    assert stream.stats.points == 0


@pytest.mark.parametrize(
    "send", [Stream.tick, lambda stream, time: stream.process([{"Op": "tick", "t": time}])]
)
def test_a_tick_moves_every_clock_and_is_no_step(send):
    stream = Stream(**KEYED | {"idle": "never", "episode_gap": "305s", "page_on": "new_cluster"})
    stream.process([event(0, "a"), event(1, "a"), event(8, "b"), event(100, "c")])
    found = [(each["key"], each["step"], each.get("cause") or each["kind"]) for each in send(stream, at(308))]
    assert found == [
        ("a", 1, "expire"),
        ("a", 1, "expire"),
        ("a", 1, "died"),
        ("a", 1, "episode_closed"),
        ("b", 0, "expire"),
    ]
    assert (stream.stats.steps, stream.stats.points, len(send(stream, at(0)))) == (4, 1, 0)
    assert [
        each.kind for each in stream.process([event(7, "b"), event(7, "new"), event(9, "b")]).refused
    ] == ["late"] * 2
    send(stream, at(86_400))
    assert stream.stats.points == 0


def test_a_tick_settles_a_doubt_and_needs_a_time_that_is_not_in_the_future():
    stream = Stream(**BASE)
    stream.process([event(0), event(9000)])
    assert len(stream.tick(at(9001))) and stream.stats.steps == 2
    assert stream.tick(None).refused[0].reason == "its time is missing"
    assert stream.tick(at(90_000), now=at(9002)).refused[0].kind == "future"
    assert stream.process([{"op": "tick", "t": at(11_000)}, event(9003)], now=at(9003)).refused[0][:2] == (
        0,
        "future",
    )
    with pytest.raises(InputError, match="`time`"):
        Stream(features="x", eps=1).tick(START)


@pytest.mark.parametrize("more", [{}, {"scale": "3"}, {"lags": 2}, {"window": 10}, {"scale": "robust"}])
def test_only_an_exact_repeat_of_a_live_point_is_no_step(more):
    stream, first = Stream(**BASE | {"id": "id"} | more), event(1, x=0.1, id="p")
    stream.process([event(0, id="other"), first])
    stream = pickle.loads(pickle.dumps(stream))
    records = stream.process([first, first])
    assert (records.repeats, len(records), records.refused, stream.stats.repeats) == (2, 0, [], 2)
    assert stream.process([first | {"x": 0.2}, first, first | {"t": at(2)}, first | {"id": "q"}]).repeats == 0


@pytest.mark.parametrize(
    ("more", "minutes", "held"),
    [
        ({}, 60, 99),
        ({}, 10, 144),
        ({"warm_up": "3d"}, 10, 432),
        ({"scale_events": 300}, 60, 299),
        ({"time": None}, 60, 500),
    ],
)
def test_a_slow_stream_fits_its_scale_after_a_day(more, minutes, held):
    stream = Stream(**BASE | {"window": 50, "scale": "standard"} | more)
    applied = [len(stream.process_one(event(60 * minutes * row, x=row % 5)).steps) for row in range(500)]
    assert Counter(applied)[0] == held == next((row for row, count in enumerate(applied) if count), 500)


def test_a_small_key_fits_its_scale_when_it_goes_idle():
    stream = Stream(**KEYED | {"scale": "standard"})
    records = stream.process([event(0, "q", 1), event(1, "q", 5), *steady(10, 400, keys="ab")])
    assert [record["cause"] for record in records if "cause" in record] == ["insert"] * 2 + ["expire"] * 2
    assert stream.divisors("q") == (2,)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("more", [{}, {"scale": "standard", "scale_events": 9, "page_floor": "20%"}])
def test_no_batch_size_or_restart_changes_a_digit_while_keys_come_and_go(seed, more):
    rng, events = random.Random(seed), []
    for seconds in range(0, 9000, 6):
        key, x = rng.choice(["a", "a", "b", f"brief{seconds // 400 % 4}"]), rng.gauss(0, rng.choice([1, 9]))
        swarming = 7000 < seconds < 7100
        events.append(
            event(seconds, "a" if swarming else key, 50 + x / 99 if swarming else x, y=rng.random())
        )
        events += [{"op": "tick", "t": at(seconds + 5)}] * (rng.random() < 0.05)
    settings = (
        KEYED | more | {"features": "x,y", "keep": "y", "min_samples": 3, "window": "8000s", "idle": "300s"}
    )
    settings |= {"emit": "clusters,alerts,summaries", "min_age": "30s", "min_size": 4, "warm_up": "100s"}
    settings |= {"page_on": "outlier,surge,new_cluster", "page_budget": "10m", "episode_gap": "1m"}
    stream, records, _ = run(settings, events)
    assert {record.get("reason") for record in records} == {None, "outlier", "surge", "new_cluster"}
    for size, restart in [(1, 97), (37, 3)]:
        other, found, _ = run(settings, events, size, restart)
        assert found == records and list(other.summaries()) == list(stream.summaries())
    assert emptied(records)
