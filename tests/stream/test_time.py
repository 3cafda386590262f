"""Skewed clocks."""

import pickle
import random
from datetime import datetime, timedelta

import pytest

from incdbscan import Stream
from incdbscan.stream import Events
from tests.stream.clocks import BASE, KEYED, WINDOW, at, event, run, steady
from tests.stream.streams import parsed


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
