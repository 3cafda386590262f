import subprocess
from contextlib import closing

from consumers.kafka.topics import ensure_topic
from incdbscan import Stream
from tests.kafka.helpers import INCDBSCAN, ON_SECOND_BROKER, has_caught_up, wait_until

pytestmark = ON_SECOND_BROKER


def test_committed_pages_arrive_across_an_outage_and_a_restart_and_the_secret_is_not_logged(
    client, topic, webhook
):
    rows = [{"x": x} for x in [0] * 5 + [10, 100, 1000]]
    records = Stream(features="x", eps=1, warm_up=5).process(rows).to_json().cast("large_binary").to_pylist()
    ensure_topic(client, topic, 1, {})
    with closing(client.writer(topic, f"{topic}.writer")) as aborted:
        aborted.fence()
        aborted.begin()
        aborted.send(topic, 0, [None] * len(records), records)
        aborted.flush()
    with closing(client.writer(topic, f"{topic}.writer")) as writer:
        writer.fence()
        writer.begin()
        writer.send(topic, 0, [None] * len(records), records)
        writer.commit(topic, {0: 0})
    reach = ["--bootstrap-servers", client.connection.bootstrap_servers, "--client", client.connection.client]
    command = [
        *INCDBSCAN,
        "notify",
        *reach,
        "--topic",
        topic,
        "--group",
        topic,
        "--to",
        f"{webhook.url}/sesame",
    ]
    webhook.status = 503
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        try:
            wait_until(lambda: webhook.refused >= 2 or first.poll() is not None)
        finally:
            first.terminate()
        log = first.stderr.read()
    webhook.status = 200
    for _ in range(2):
        log += subprocess.run(
            [*command, "--stop-at-end"], capture_output=True, text=True, timeout=100, check=True
        ).stderr
    assert [each["message"].partition(" (")[0] for each in webhook.received] == [
        "Outlier: x is 10",
        "Outlier again: x is 100",
        "Outlier again: x is 1000",
    ]
    assert has_caught_up(client, topic, topic)
    assert "trying again" in log and "sesame" not in log
