"""The short form of scripts/faults."""

import pytest

from consumers.kafka.connection import CLIENTS, Connection
from tests.broker import LocalBroker, require
from tests.kafka.faults import FAULTS, Drill, idle_records
from tests.kafka.helpers import QUICK_GROUP

pytestmark = [pytest.mark.kafka, pytest.mark.xdist_group("faults")]


@pytest.fixture(scope="module")
def own_broker(tmp_path_factory):
    require("java", "mvn")
    with LocalBroker(tmp_path_factory.mktemp("faults")) as broker:
        yield broker


@pytest.mark.parametrize(("name", "partitions"), list(zip(CLIENTS, (3, 1), strict=True)))
def test_faults_change_no_committed_record(own_broker, name, partitions):
    with Drill(own_broker, Connection(own_broker.address, name, QUICK_GROUP), 1, partitions) as drill:
        for fault in FAULTS:
            drill.inflict(fault)
        disturbed, undisturbed = drill.outputs()
    assert all(undisturbed.values())
    assert bool(idle_records(undisturbed)) == (partitions > 1)
    assert disturbed == undisturbed
