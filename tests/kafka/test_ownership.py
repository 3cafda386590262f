"""Starts that would lose state, or mislead the readers of a topic."""

import json
from contextlib import closing
from dataclasses import replace

import pytest

from consumers.kafka.topics import KEEP_EVERYTHING, ensure_topic
from incdbscan import InputError
from incdbscan.stream import Settings
from tests.kafka.helpers import (
    ON_BROKER,
    has_caught_up,
    job_for,
    publish,
    read_all,
    read_json,
    run_to_end,
    running,
    stream,
    wait_until,
)

pytestmark = ON_BROKER
SETTINGS = Settings(("x", "y"), 0.4, 4, window=200, id="id", time="time", warm_up=0)
OTHER = replace(SETTINGS, eps=0.5)


@pytest.mark.parametrize("option", ["output", "alerts"])
def test_a_rebuild_refuses_a_used_topic_and_keeps_the_state(one_client, topic, option):
    job = job_for(topic, SETTINGS, alerts=f"{topic}.alerts")
    publish(one_client, topic, stream(20))
    run_to_end(one_client, job)
    fresh = {name: f"{topic}.new-{name}" for name in ("output", "alerts") if name != option}
    with pytest.raises(InputError, match=f"needs an unused --{option}"):
        run_to_end(one_client, replace(job, settings=OTHER, rebuild=True, **fresh))
    publish(one_client, topic, stream(30)[20:])
    run_to_end(one_client, job)
    assert [
        each["step"] for each in read_json(one_client, job.output) if each.get("cause") == "insert"
    ] == list(range(30))


def test_a_second_service_with_the_same_group_disturbs_nothing(client, topic):
    job = job_for(topic, SETTINGS, stop_at_end=False)
    for name in (topic, f"{topic}.other"):
        publish(client, name, stream(20))
    with running(client, job) as (metrics, _):
        wait_until(lambda: has_caught_up(client, job.group, topic))
        entries, second = (
            len(read_all(client, job.state)),
            replace(job, output=f"{topic}.new", alerts=f"{topic}.new"),
        )
        for rebuild in (False, True):
            with pytest.raises(
                InputError, match=r"belongs to group .* a --group and a --state-topic of its own$"
            ):
                run_to_end(client, replace(second, input=f"{topic}.other", rebuild=rebuild))
        with pytest.raises(InputError, match="A second service needs a --group of its own"):
            run_to_end(client, replace(second, settings=OTHER))
        assert len(read_all(client, job.state)) == entries
        publish(client, topic, stream(30)[20:])
        wait_until(lambda: has_caught_up(client, job.group, topic))
        assert metrics.get_sample_value("incdbscan_rejoins_total") == 0


def test_another_services_output_is_refused_but_alert_topics_are_shared(one_client, topic):
    publish(one_client, topic, stream(20))
    first, second, third = (
        replace(job_for(f"{topic}.{n}", SETTINGS), input=topic, alerts=f"{topic}.alerts") for n in "123"
    )
    for job in (first, second):
        run_to_end(one_client, job)
    for job in (second, third):  # one with state, and a new one
        with pytest.raises(InputError, match="another service's steps and labels"):
            run_to_end(one_client, replace(job, output=first.output))
    run_to_end(one_client, replace(third, settings=replace(SETTINGS, emit=("alerts",)), output=third.alerts))
    alerts = read_json(one_client, third.alerts)
    assert alerts and alerts == alerts[: len(alerts) // 3] * 3


def test_of_two_services_that_start_on_one_empty_output_the_later_to_write_stops(one_client, topic):
    late = job_for(f"{topic}.late", SETTINGS, stop_at_end=False)
    ensure_topic(one_client, late.input, 1, KEEP_EVERYTHING)
    with running(one_client, late) as (metrics, run):
        wait_until(lambda: metrics.get_sample_value("incdbscan_live_points", {"shard": "0"}) == 0)
        publish(one_client, topic, stream(20))
        run_to_end(one_client, job_for(topic, SETTINGS, output=late.output))
        publish(one_client, late.input, stream(20))
        with pytest.raises(InputError, match="another service's"):
            run.result(60)


def test_a_compacted_output_is_refused(client, topic):
    job = job_for(topic, SETTINGS)
    ensure_topic(client, topic, 1, {})
    ensure_topic(client, job.output, 1, {"cleanup.policy": "compact,delete"})
    with pytest.raises(InputError, match="is compacted"):
        run_to_end(client, job)


@pytest.mark.parametrize("spread", [0, 1, 90])
def test_a_key_that_is_spread_over_partitions_stops_the_service_before_any_record(
    client, topic, spread, caplog
):
    """No message has a key. A producer that picks partitions itself, and keeps to them, is in order."""
    job = job_for(topic, replace(SETTINGS, key="site"))
    ensure_topic(client, topic, 3, KEEP_EVERYTHING)
    with closing(client.writer()) as writer:
        for row, event in enumerate(stream(90, keys=6)):
            writer.send(
                topic,
                (int(event["site"][1]) + (row + 1) * (row < spread)) % 3,
                [None],
                [json.dumps(event).encode()],
            )
        writer.flush()
    if spread > 1:
        with pytest.raises(InputError, match=r"key 's\d' is in partitions 0, 1, 2 .* as the message key"):
            run_to_end(client, job)
        assert not read_json(client, job.output)
    else:
        run_to_end(client, job)
        assert ("wrong partition" in caplog.text) == bool(spread)
