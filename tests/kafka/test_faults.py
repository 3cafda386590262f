"""The short form of scripts/faults."""

import pytest

from consumers.kafka.connection import CLIENTS, Connection
from tests.kafka.faults import FAULTS, Drill, idle_records
from tests.kafka.helpers import ON_BROKER, QUICK_GROUP

pytestmark = ON_BROKER


@pytest.mark.parametrize(("name", "partitions"), list(zip(CLIENTS, (1, 3), strict=True)))
def test_faults_change_no_committed_record(private_broker, name, partitions):
    with Drill(private_broker, Connection(private_broker.address, name, QUICK_GROUP), 1, partitions) as drill:
        for fault in FAULTS:
            drill.inflict(fault)
        disturbed, undisturbed = drill.outputs()
    assert all(undisturbed.values())
    assert bool(idle_records(undisturbed)) == (partitions > 1)
    assert disturbed == undisturbed
