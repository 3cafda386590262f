"""Clocks, idle keys and repeats in the live service."""

import time
from dataclasses import replace
from datetime import timedelta

import pytest

from consumers.kafka.topics import KEEP_EVERYTHING, ensure_topic
from incdbscan import Stream
from incdbscan.stream import Settings
from tests.cli.calling import call, records_of
from tests.kafka.helpers import (
    ON_BROKER,
    has_caught_up,
    job_for,
    publish,
    read_json,
    run_to_end,
    running,
    wait_until,
)

pytestmark = ON_BROKER
SETTINGS = Settings(("x",), 1.0, 2, window=timedelta(minutes=15), id="id", time="t", warm_up=0)
LONG_AGO = 1_600_000_000


def events_at(*times, **more):
    return [{"id": f"{each:.3f}", "t": each, "x": int(each) % 3, **more} for each in times]


def expected(events, settings=SETTINGS):
    return list(Stream(settings).process(events, situation="sorted"))


@pytest.fixture
def live(one_client, topic):
    ensure_topic(one_client, topic, 1, KEEP_EVERYTHING)
    return job_for(topic, SETTINGS, stop_at_end=False)


def send(client, job, events):
    publish(client, job.input, events)
    wait_until(lambda: has_caught_up(client, job.group, job.input))


def test_a_fast_clock_costs_one_dead_letter_live_across_a_restart_and_in_a_later_replay(
    one_client, broker, live
):
    now = time.time()
    before, (fast,), after = events_at(now - 3, now - 2), events_at(now + 1200), events_at(now - 1, now)
    with running(one_client, live) as (metrics, _):
        publish(one_client, live.input, [*before, fast, b"{broken"])
        wait_until(lambda: metrics.get_sample_value("incdbscan_doubted_messages", {"shard": "0"}) == 2)
    with running(one_client, live):
        send(one_client, live, after)
    letters = read_json(one_client, live.dead_letters)
    assert [(letter["kind"], letter["offset"]) for letter in letters] == [("future", 2), ("invalid", 3)]
    assert fast["id"] in letters[0]["value"]
    assert read_json(one_client, live.output) == expected(before + after)


def test_in_a_backlog_it_is_refused_too_and_a_real_gap_loses_nothing(one_client, broker, topic):
    clean = events_at(*range(LONG_AGO, LONG_AGO + 400), LONG_AGO + 86_400, LONG_AGO + 86_401)
    # The first batch ends with the fast one.
    publish(one_client, topic, [*clean[:199], *events_at(LONG_AGO + 1400), *clean[199:]])
    run_to_end(one_client, job := job_for(topic, SETTINGS))
    assert [letter["offset"] for letter in read_json(one_client, job.dead_letters)] == [199]
    options = "--features x --eps 1 --min-samples 2 --window 15m --id id --time t --warm-up 0"
    replayed = call("replay", "--topic", topic, "--bootstrap-servers", broker, *options.split())
    assert read_json(one_client, job.output) == records_of(replayed) == expected(clean)


def test_a_sparse_live_stream_is_not_held_up(one_client, live):
    events = events_at(LONG_AGO, LONG_AGO + 86_400, time.time())
    with running(one_client, live):
        for event in events:
            send(one_client, live, [event])
    assert read_json(one_client, live.output) == expected(events)


def test_repeats_are_counted_and_are_no_dead_letters_also_after_a_restart(one_client, live):
    events = events_at(LONG_AGO, LONG_AGO + 1)
    for repeats in (2, 4):
        with running(one_client, live) as (metrics, _):
            send(one_client, live, events * 2)
        assert metrics.get_sample_value("incdbscan_repeats_total", {"shard": "0"}) == repeats
    assert (read_json(one_client, live.output), read_json(one_client, live.dead_letters)) == (
        expected(events),
        [],
    )


def test_idle_keys_ticks_and_early_fits_equal_a_replay_across_restarts(one_client, topic):
    settings = replace(SETTINGS, key="k", scale="standard")
    events = [each for n in range(600) for each in events_at(LONG_AGO + 20 * n, k=n // 3)]
    events += [{"op": "tick", "t": LONG_AGO + 20_000}]
    job = job_for(topic, settings, snapshot_events=300)
    for part in (events[:250], events[250:450], events[450:]):
        publish(one_client, topic, part)
        run_to_end(one_client, job)
    records = read_json(one_client, job.output)
    assert records == expected(events, settings)
    assert len({record["key"] for record in records if record.get("idle")}) == 200


def test_only_a_given_idle_goes_by_the_wall_clock_and_the_journal_has_it(one_client, live):
    job = replace(live, settings=replace(SETTINGS, key="k", window=timedelta(seconds=1)))
    with running(one_client, job):
        send(one_client, job, events_at(LONG_AGO, k="a"))
        time.sleep(1.5)
    assert not any("idle" in record for record in read_json(one_client, job.output))
    job = replace(job, settings=replace(job.settings, idle=timedelta(seconds=1)))
    with running(one_client, job):
        wait_until(lambda: any("idle" in record for record in read_json(one_client, job.output)))
    publish(one_client, job.input, events_at(LONG_AGO + 0.5, k="a"))
    run_to_end(one_client, replace(job, stop_at_end=True))
    causes = [record["cause"] for record in read_json(one_client, job.output) if "cause" in record]
    assert causes == ["insert", "expire", "insert"]
