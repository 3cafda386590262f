"""The short form of scripts/faults."""

import pytest

from consumers.kafka.connection import CLIENTS, Connection
from tests.kafka.faults import FAULTS, Drill
from tests.kafka.helpers import ON_BROKER, QUICK_GROUP

pytestmark = ON_BROKER


@pytest.mark.parametrize("name", CLIENTS)
def test_faults_change_no_committed_record(private_broker, name):
    with Drill(private_broker, Connection(private_broker.address, name, QUICK_GROUP), seed=1) as drill:
        for fault in FAULTS:
            drill.inflict(fault)
        disturbed, undisturbed = drill.outputs()
    assert all(undisturbed.values())
    assert disturbed == undisturbed
