import pytest

from tests.backtest.history import OPTIONS, backtest, invoke

pytestmark = [pytest.mark.kafka, pytest.mark.xdist_group("kafka")]


def test_a_topic_gives_the_result_of_its_file(events, broker, topic):
    source = ["--topic", topic, "--bootstrap-servers", broker]
    sweep = [*OPTIONS, "--eps", "0.4,3", "--window", "200,5h", "--truth", "anomaly"]
    invoke("produce", events, *source, "--time", "time")
    assert backtest(*source, *sweep) == backtest(events, *sweep)
