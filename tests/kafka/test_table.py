"""The table of clusters, pages for silence, and new settings for a running service."""

import time
from dataclasses import replace
from datetime import timedelta

import pytest

from consumers.kafka.topics import KEEP_EVERYTHING, ensure_topic
from incdbscan import InputError, Stream
from incdbscan.stream import Settings
from tests.kafka.helpers import (
    ON_BROKER,
    by_key,
    has_caught_up,
    job_for,
    publish,
    read_all,
    read_json,
    read_table,
    run_to_end,
    running,
    stream,
    wait_until,
)

pytestmark = ON_BROKER
SETTINGS = Settings(("x", "y"), 0.3, 4, window=150, id="id", time="time", keep=("site",), min_size=6)


def summaries(reference):
    keyed = reference.settings.key
    return {
        (f"{each['key']}/{each['label']}" if keyed else str(each["label"])).encode(): each
        for each in reference.summaries()
    }


@pytest.mark.parametrize(("key", "partitions"), [(None, 1), ("site", 3)])
def test_the_table_has_the_present_state_after_every_run(client, topic, key, partitions):
    job = job_for(topic, settings := replace(SETTINGS, key=key), table=f"{topic}.table")
    events, reference = stream(2400, keys=5 if key else 1), Stream(settings)
    for start, table in [
        (0, job.table),
        (800, None),
        (1600, job.table),
    ]:  # a run without it leaves stale rows
        publish(client, topic, events[start : start + 800], partitions)
        run_to_end(client, replace(job, table=table))
        reference.process(events[start : start + 800])
        assert not table or read_table(client, table) == summaries(reference) != {}
    assert None in read_all(client, job.table).values.tolist()
    assert client.topic_settings(job.table)["cleanup.policy"] == "compact"


def test_a_change_reaches_the_table_though_no_further_event_comes(one_client, topic):
    job, reference = job_for(topic, SETTINGS, table=f"{topic}.table", stop_at_end=False), Stream(SETTINGS)
    ensure_topic(one_client, topic, 1, KEEP_EVERYTHING)
    events = stream(300)
    with running(one_client, job):
        for part in (events[:200], events[200:]):
            publish(one_client, topic, part)
            reference.process(part)
            wait_until(lambda: has_caught_up(one_client, job.group, topic))
        wait_until(lambda: read_table(one_client, job.table) == summaries(reference), 0.2)


def test_a_table_that_would_mislead_is_refused(one_client, topic):
    publish(one_client, topic, stream(200))
    run_to_end(one_client, job := job_for(topic, SETTINGS, table=f"{topic}.table"))
    other = replace(job_for(f"{topic}.other", SETTINGS), input=topic)
    with pytest.raises(InputError, match="another service's clusters"):
        run_to_end(one_client, replace(other, table=job.table))
    with pytest.raises(InputError, match=r"cleanup\.policy=compact"):
        run_to_end(one_client, replace(other, table=job.dead_letters))


def test_new_settings_keep_the_state_and_a_new_eps_must_be_asked_for(one_client, topic):
    events, reference, expected = stream(1800, keys=3), Stream(settings := replace(SETTINGS, key="site")), []
    job = job_for(topic, settings, table=f"{topic}.table")
    changes = [
        {},
        {"min_score": 2.0, "keep": ("x", "site"), "page_on": ("surge",), "episode_gap": timedelta(minutes=1)},
        {"eps": 0.6, "window": 90},
        {},
    ]
    for number, change in enumerate(changes):
        job = replace(job, settings=replace(job.settings, **change))
        publish(one_client, topic, part := events[450 * number : 450 * (number + 1)], 2)
        if "eps" in change:
            with pytest.raises(InputError, match=r"--eps 0\.3, not 0\.6.*--reconfigure"):
                run_to_end(one_client, job)
        run_to_end(one_client, replace(job, reconfigure="eps" in change))
        expected += [*reference.reconfigure(job.settings), *reference.process(part)]
    assert by_key(read_json(one_client, job.output)) == by_key(expected)
    assert read_table(one_client, job.table) == summaries(reference)


def test_a_silent_input_pages_once_whatever_its_shards_and_restarts(one_client, topic):
    settings = Settings(("x",), 1.0, window=timedelta(seconds=1.5), key="site", emit=("pages",))
    job, counted = job_for(topic, settings, stop_at_end=False), {"shard": "0", "reason": "silence"}
    publish(one_client, topic, [{"x": 0, "site": f"s{number}"} for number in range(9)], 3)
    with running(one_client, job) as (metrics, _):
        wait_until(lambda: metrics.get_sample_value("incdbscan_pages_total", counted) == 1)
    with running(one_client, job) as (metrics, _):
        wait_until(lambda: metrics.get_sample_value("incdbscan_ready") == 1)
        time.sleep(2.5)
    assert [record["message"] for record in read_json(one_client, job.output)] == [
        "Silence: no event has come for 1500ms"
    ]
