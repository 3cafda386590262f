"""Three brokers. The broker kills are the short form of scripts/faults."""

import logging
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from consumers.kafka.connection import CLIENTS, Connection
from consumers.kafka.topics import KEEP_EVERYTHING, ensure_topic
from incdbscan import InputError
from incdbscan.stream import Settings
from tests.broker import LocalBroker, require
from tests.kafka.broker_faults import ClusterDrill
from tests.kafka.faults import Drill
from tests.kafka.helpers import QUICK_GROUP, job_for, publish, run_to_end, stream

pytestmark = [pytest.mark.kafka, pytest.mark.xdist_group("cluster")]
SETTINGS = Settings(("x", "y"), 0.4, 4)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    require("java", "mvn")
    quick = "--set=broker.session.timeout.ms=4000"
    with LocalBroker(tmp_path_factory.mktemp("cluster"), "--nodes=3", quick) as cluster:
        yield cluster


def test_the_state_gets_three_replicas_on_three_brokers(cluster, topic, caplog):
    for name in CLIENTS:
        with closing(Connection(cluster.address, name, QUICK_GROUP).open()) as client:
            job = job_for(f"{topic}-{name}", SETTINGS)
            publish(client, job.input, stream(20))
            run_to_end(client, job)
            assert [client.describe(each).replicas for each in (job.state, job.output)] == [3, 3]
            assert client.topic_settings(job.state)["min.insync.replicas"] == "2"
    with closing(Connection(cluster.address, "confluent", QUICK_GROUP).open()) as client:
        frail = replace(job_for(topic, SETTINGS), input=job.input)
        ensure_topic(client, frail.state, 1, KEEP_EVERYTHING, replicas=1)
        with pytest.raises(InputError, match="replication factor of 1; raise it to 3"):
            run_to_end(client, frail)
        run_to_end(client, replace(frail, replication_factor=1))
        run_to_end(client, frail)  # as after an upgrade
    assert [record.message for record in caplog.records if record.levelno == logging.ERROR].count(
        "the state has too few replicas"
    ) == 1


def test_services_outlive_the_death_of_brokers(cluster):
    with ExitStack() as stack:
        drills = [
            stack.enter_context(Drill(cluster, Connection(cluster.address, name), 1, partitions))
            for name, partitions in zip(CLIENTS, (3, 1), strict=True)
        ]
        with ClusterDrill(cluster, drills, events_a_second=100).running() as run:
            run.inflict("transaction coordinator", drills[0])
            run.inflict("group coordinator", drills[1])
            run.inflict("leadership moved", drills[0])
        for drill in drills:
            disturbed, undisturbed = drill.outputs()
            assert all(undisturbed.values())
            assert disturbed == undisturbed
