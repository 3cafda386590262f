"""Skewed clocks, idle keys, ticks, repeats and early fits."""

import pickle
import random
from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from incdbscan import InputError, Stream
from incdbscan.stream import Events
from tests.stream.streams import START, parsed

WINDOW = 300
BASE = {"features": "x", "eps": 1, "min_samples": 2, "time": "t", "window": f"{WINDOW}s", "warm_up": 0}
KEYED = BASE | {"key": "k"}


def at(seconds):
    return START + timedelta(seconds=float(seconds))


def event(seconds, k="a", x=0.0, **more):
    return {"t": at(seconds), "k": k, "x": x, **more}


def steady(start, stop, step=10, keys="a", **more):
    return [event(seconds, key, **more) for seconds in range(start, stop, step) for key in keys]


def run(settings, events, size=None, restart=None):
    """The stream, its records, and each refused row's kind."""
    stream, records, refused, size = Stream(**settings), [], {}, size or len(events)
    for start in [*range(0, len(events), size), len(events)]:
        batch = events[start : start + size]
        part = (
            stream.process_one(batch[0])
            if len(batch) == 1
            else stream.process(batch)
            if batch
            else stream.finish()
        )
        records += part
        refused |= {start + each.row: each.kind for each in part.refused}
        if restart and start // size % restart == 0:
            stream = pickle.loads(pickle.dumps(stream))
    return stream, records, refused


def emptied(records):
    return {record["key"] for record in records if record.get("idle")}


def without_doubts(settings, events):
    stream = Stream(**settings)
    return [*stream.process(events, situation="sorted"), *stream.finish()]


@pytest.mark.parametrize(("window", "ahead"), [("15m", 20), ("5m", 59), ("15m", 3)])
@pytest.mark.parametrize("live", [True, False])
def test_one_event_from_a_fast_clock_is_refused_and_changes_nothing(window, ahead, live):
    settings, clean = BASE | {"window": window}, steady(0, 600)
    stream, records, refused = Stream(**settings), [], []
    for row, each in enumerate([*clean[:30], event(300 + 60 * ahead), *clean[30:]]):
        part = stream.process_one(each, now=at(10 * row if live else 86_400))
        records += part
        refused += [(row + refusal.row, refusal.kind) for refusal in part.refused]
    if ahead == 3 and not live:  # within the window, only the wall clock could tell
        assert not refused
    else:
        assert (records, refused) == (run(settings, clean)[1], [(30, "future")])


def test_an_event_in_a_backlog_is_refused_although_the_wall_clock_has_just_reached_it():
    clean = steady(0, 600)
    stream, events = Stream(**BASE), [*clean[:30], event(1500), *clean[30:]]
    parts = [stream.process([each], now=at(1500), situation="backlog") for each in events]
    assert parsed(*parts) == run(BASE, clean)[1]


@pytest.mark.parametrize("settings", [BASE, KEYED])
@pytest.mark.parametrize("interleaved", [False, True])
def test_a_short_burst_from_one_fast_clock_is_no_support(settings, interleaved):
    clean, burst = steady(0, 600, keys="abc"), steady(3000, 3020, 1)
    events, rows = list(clean), range(90, 130, 2) if interleaved else range(90, 110)
    for row, each in zip(rows, burst, strict=True):
        events.insert(row, each)
    assert run(settings, events, 7)[1:] == (run(settings, clean)[1], dict.fromkeys(rows, "future"))


def test_live_even_a_long_burst_is_no_support():
    stream = Stream(**BASE)
    records = stream.process([event(0), *[event(3000)] * 200, event(1)], now=at(1))
    assert [refusal.row for refusal in records.refused] == list(range(1, 201))
    assert stream.stats.points == 2


def test_live_the_first_event_of_all_may_come_from_a_fast_clock():
    records = Stream(**BASE).process([event(3000), event(0), event(1)], now=at(1))
    assert [(refusal.row, refusal.kind) for refusal in records.refused] == [(0, "future")]


@pytest.mark.parametrize("settings", [BASE, KEYED])
def test_in_a_backlog_too_and_a_fast_clock_that_goes_on_does_not_capture_the_stream(settings):
    clean, stream = steady(0, 900, keys="ab"), Stream(**settings)
    events = [
        each for row, good in enumerate(clean) for each in [event(3000 + 5 * row)] * (row % 20 == 0) + [good]
    ]
    parts = [stream.process([each], situation="backlog") for each in events]
    assert parsed(*parts, stream.finish()) == run(settings, events)[1] == run(settings, clean)[1]


@pytest.mark.parametrize("settings", [BASE, KEYED])
def test_a_feed_that_was_off_for_a_day_loses_nothing_and_waits_for_few_events(settings):
    events = steady(0, 100, keys="ab") + steady(86_400, 86_440, 1, keys="ab")
    stream = Stream(**settings)
    assert list(stream.process(events)) == without_doubts(settings, events)


def test_a_doubtful_event_waits_for_the_end_and_is_then_accepted_unless_it_is_in_the_future():
    for now, steps, refused in ((at(86_400 * 2), 2, []), (at(0), 1, [(-1, "future")])):
        stream = Stream(**BASE)
        stream.process([event(0), event(3000)], now=now)
        assert (stream.stats.steps, stream.stats.doubted) == (1, 1)
        assert [each[:2] for each in stream.finish(now=now).refused] == refused
        assert (stream.stats.steps, stream.stats.doubted) == (steps, 0)


def test_on_a_live_sparse_stream_an_event_dated_now_is_applied_at_once():
    stream = Stream(**BASE)
    for hours in range(5):
        stream.process_one(event(3600 * hours), now=at(3600 * hours + 2))
        assert stream.stats.steps == hours + 1
    assert len(stream.process_one({"x": 0, "t": datetime.now().astimezone()}).steps) == 1


def test_a_pollers_old_points_do_not_contradict_a_new_one():
    old = [event(seconds, id=seconds) for seconds in (0, 10)]
    _, records, refused = run(BASE | {"id": "id"}, [*old, event(9000, id="new"), *old])
    assert "new" in {record.get("id") for record in records} and "future" not in refused.values()


def clean_stream(rng, sparse, keys):
    """In order but for a little disorder, with real gaps."""
    events, seconds = [], 0
    for number in range(400):
        seconds += (
            rng.choice([3, 200, 700, 2000] if sparse else [0, 1, 2, 3]) + (rng.random() < 0.01) * 86_400
        )
        key = f"k{number // 3}" if keys == "ever new" else rng.randrange(keys or 1)
        events.append(event(seconds, key, round(rng.gauss(0, 2), 2), id=f"p{rng.randrange(150)}"))
    return events


def disturbed(rng, clean, settings):
    """With lone events ahead, and repeats. Also the rows of the former, and the number of the latter."""
    events, lone, repeats, shadow = [], [], 0, Stream(**settings)
    for row, each in enumerate(clean):
        # Each has a clean event on either side, and is over a window ahead of the next one.
        if row and rng.random() < 0.06:
            lone.append(len(events))
            ahead = timedelta(seconds=WINDOW * rng.choice([1.01, 2, 11.8, 5000]))
            events.append(
                each
                | {"t": each["t"] + ahead, "k": rng.choice([each["k"], clean[row - 1]["k"], f"new{row}"])}
            )
        events.append(each)
        shadow.process([each], situation="sorted")
        if rng.random() < 0.1 and len(live := shadow.points()):
            point = rng.choice(live.to_pylist())
            same = [
                old
                for old in clean[: row + 1]
                if old["id"] == point["id"] and point.get("key", str(old["k"])) == str(old["k"])
            ]
            events.append(same[-1])
            repeats += 1
    return events, lone, repeats


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("keys", [None, 1, 5, 40, "ever new"])
@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
def test_lone_events_ahead_and_repeats_leave_the_clean_streams_records(seed, keys, sparse):
    rng, settings = random.Random(seed), (KEYED if keys else BASE) | {"id": "id", "episode_gap": "1m"}
    clean = clean_stream(rng, sparse, keys)
    events, lone, repeats = disturbed(rng, clean, settings)
    expected = without_doubts(settings, clean)
    assert run(settings, clean, 50)[1:] == (expected, {})
    for size, restart in ((None, None), (1, 67), (rng.randrange(2, 60), 2)):
        stream, records, refused = run(settings, events, size, restart)
        assert refused == dict.fromkeys(lone, "future")
        assert records == expected
        assert stream.stats.repeats == repeats > 0 < len(lone)


@pytest.mark.parametrize("seed", range(4))
def test_a_journal_gives_the_same_state_whatever_the_clocks_did(seed):
    rng, settings = random.Random(seed), KEYED | {"id": "id", "scale": "standard", "scale_events": 5}
    events, _, _ = disturbed(rng, clean_stream(rng, seed % 2, 12), KEYED | {"id": "id"})
    events = [each | {"t": each["t"] + timedelta(hours={0: 5, 1: -24}.get(each["k"], 0))} for each in events]
    events = [{"op": "tick", "t": each["t"]} if rng.random() < 0.02 else each for each in events]
    stream, copy = Stream(**settings), Stream(**settings)
    for start in range(0, len(events), 30):
        records = stream.process(events[start : start + 30])
        assert parsed(
            copy.process(Events.from_bytes(records.accepted.to_bytes()), situation="journal")
        ) == list(records)
        copy = pickle.loads(pickle.dumps(copy))
    assert stream.stats.steps > 100 and copy.points() == stream.points()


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
