"""`produce`, `run` and `replay --topic` as a user calls them."""

import json
import socket
import time
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from consumers.cli.main import main
from consumers.kafka.connection import Connection
from consumers.kafka.endpoints import serving
from consumers.kafka.monitoring import Metrics
from consumers.kafka.topics import ensure_topic
from tests.broker import free_port
from tests.kafka.helpers import (
    ON_SECOND_BROKER,
    WorkerProcess,
    http_get,
    incdbscan,
    publish,
    read_all,
    stream,
    wait_until,
)

pytestmark = ON_SECOND_BROKER
QUAKES = Path(__file__).parents[3] / "shared" / "data" / "usgs" / "all_month_2020-03-03.csv"
FIELDS = ["--id", "id", "--time", "time"]
SETTINGS = [*FIELDS, "--features", "x,y", "--eps", "0.4", "--window", "5m", "--episode-gap", "20"]


def invoke(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def reach(connection):
    return ["--bootstrap-servers", connection.bootstrap_servers, "--client", connection.client]


def topics(topic):
    return ["--input", topic, "--output", f"{topic}.out", "--group", topic]


def replay(directory, *arguments):
    invoke("replay", *arguments, "--out", directory / "records.jsonl")
    return (directory / "records.jsonl").read_bytes().splitlines()


@pytest.fixture
def events_file(tmp_path):
    events = stream(3000, keys=5)
    rows = [",".join(events[0]), *(",".join(map(str, event.values())) for event in reversed(events))]
    (tmp_path / "events.csv").write_text("\n".join(rows))
    return tmp_path / "events.csv"


def test_a_file_its_topic_and_a_killed_service_give_the_same_records(
    connection, client, topic, events_file, tmp_path
):
    expected = replay(tmp_path, events_file, *SETTINGS)
    assert {b"noise", b"episode_opened", b"episode_closed", b"merged"} <= {
        json.loads(line).get("kind", "").encode() for line in expected
    }
    invoke("produce", events_file, "--topic", topic, *FIELDS, *reach(connection))
    assert replay(tmp_path, "--topic", topic, *SETTINGS, *reach(connection)) == expected
    with WorkerProcess(connection, *topics(topic), *SETTINGS) as killed:
        killed.wait_for("transaction committed")
    with WorkerProcess(connection, *topics(topic), *SETTINGS, "--stop-at-end") as worker:
        assert worker.finish() == 0
    assert read_all(client, f"{topic}.out").values.tolist() == expected


@pytest.mark.skipif(not QUAKES.exists(), reason="needs ../shared/data")
def test_a_month_of_earthquakes(connection, client, topic, tmp_path):
    settings = [
        *FIELDS,
        "--features",
        "latitude,longitude",
        "--metric",
        "geo",
        "--eps",
        "25km",
        "--window",
        "7d",
    ]
    invoke("produce", QUAKES, "--topic", topic, *FIELDS, *reach(connection))
    assert incdbscan("run", *topics(topic), *settings, *reach(connection), "--stop-at-end").returncode == 0
    assert read_all(client, f"{topic}.out").values.tolist() == replay(tmp_path, QUAKES, *settings)


def test_produce_stamps_events_and_keeps_a_key_in_one_partition(connection, client, topic, events_file):
    invoke(
        "produce", events_file, "--topic", topic, *FIELDS, "--key=site", "--partitions=3", *reach(connection)
    )
    found = read_all(client, topic)
    assert sorted(found.timestamps) == [event["time"] * 1000 for event in stream(3000)]
    assert len(set(zip(found.keys, found.partitions, strict=True))) == len(set(found.keys)) == 5
    assert client.topic_settings(topic)["retention.ms"] == "-1"


def test_produce_keeps_to_its_rate(broker, topic, events_file):
    began = time.monotonic()
    invoke("produce", events_file, "--topic", topic, "--rate", 3000, "--bootstrap-servers", broker)
    assert time.monotonic() - began > 0.9


def test_produce_refuses_a_topic_that_would_drop_the_events(broker, one_client, topic, events_file):
    ensure_topic(one_client, topic, 1, {"retention.ms": "86400000"})
    result = invoke(
        "produce", events_file, "--topic", topic, *FIELDS, "--bootstrap-servers", broker, status=2
    )
    assert "retention.ms=-1" in result.stderr
    assert not len(read_all(one_client, topic))


def test_produce_sends_nothing_if_kafka_would_refuse_the_last_event(broker, one_client, topic, tmp_path):
    now = int(time.time())
    (tmp_path / "rows.csv").write_text(f"id,time\na,{now + 7200}\nb,{now}\n")
    ensure_topic(one_client, topic, 1, {"message.timestamp.after.max.ms": "3600000"})
    result = invoke(
        "produce", tmp_path / "rows.csv", "--topic", topic, *FIELDS, "--bootstrap-servers", broker, status=2
    )
    assert "dated ahead by more than 1h" in result.stderr
    assert not len(read_all(one_client, topic))


def test_the_service_may_not_read_its_own_output(broker):
    arguments = ["--input", "a", "--output", "a", "--group", "g", "--bootstrap-servers", broker]
    assert "--input and --output must be different" in invoke("run", *arguments, *SETTINGS, status=2).stderr


def test_metrics_health_and_a_clean_stop(broker, one_client, topic):
    port = free_port()

    def get(path):
        status, text = http_get(f"127.0.0.1:{port}", path)
        return text if status == 200 else None

    publish(one_client, topic, [*stream(100), b"broken"])
    with WorkerProcess(Connection(broker), *topics(topic), *SETTINGS, "--metrics-port", port) as worker:
        wait_until(lambda: get("/ready"))
        wait_until(lambda: 'incdbscan_dead_letters_total{kind="invalid",shard="0"} 1.0' in get("/metrics"))
        wait_until(lambda: 'incdbscan_live_points{shard="0"} 100.0' in get("/metrics"))
        wait_until(lambda: 'incdbscan_lag_messages{shard="0"} 0.0' in get("/metrics"))
        assert get("/live") and not get("/other")
        idle = len(worker.log)
        publish(one_client, topic, stream(5000)[100:])
        worker.wait_for("transaction begun", after=idle)
        worker.terminate()
        assert worker.finish() == 0
    events = [line["event"] for line in worker.log]
    assert events.count("transaction begun") == events.count("transaction committed")
    assert events[-1] == "stopped"


def test_metrics_are_served_on_ipv6():
    if not has_ipv6_loopback():
        pytest.skip("this machine has no IPv6")
    with serving("::1", port := free_port(), Metrics().registry, {"/ready": lambda: "restoring"}):
        assert http_get(f"[::1]:{port}", "/ready") == (503, "restoring\n")


def has_ipv6_loopback():
    with suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
