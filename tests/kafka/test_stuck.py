"""A service that cannot work says so, and goes on when it can. It mostly waits, so it runs beside others."""

from contextlib import ExitStack

import pytest

from tests.broker import LocalBroker, require
from tests.kafka.stuck import STATES, Outages, firing

pytestmark = [pytest.mark.kafka, pytest.mark.xdist_group("stuck")]


def test_each_stuck_state_is_reported_and_fires_a_rule_and_sigterm_ends_the_worker(tmp_path):
    require("java", "mvn", "promtool")
    with LocalBroker(tmp_path) as broker, ExitStack() as stack:
        outages = Outages(stack, broker, nodes=1)
        for service in outages.services:
            service.await_health()
            assert not firing(service.get("/metrics")[1])
        for state in STATES:
            for service, sight in zip(outages.services, outages.observe(state), strict=True):
                assert sight.logged["brokers"] == broker.address
                assert sight.answer.startswith("shard 0 is stuck")
                assert (
                    'incdbscan_lag_messages{shard="0"} 0.0' not in sight.metrics or state != "output deleted"
                )
                assert service.output in sight.logged["reason"] or state != "output deleted"
                assert {"IncdbscanStuck", "IncdbscanNotReady"} <= firing(sight.metrics)
        assert outages.terminate()[0] == [0, 0]  # a worker that overstays ends with 1
    assert firing("") == {"IncdbscanNoWorker"}
