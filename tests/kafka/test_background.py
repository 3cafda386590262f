import threading
from types import SimpleNamespace

import pytest

from consumers.kafka import port
from consumers.kafka.background import Background
from consumers.kafka.confluent_client import ConfluentWriter


def test_no_task_starts_after_one_has_failed():
    started, background = [], Background()
    background.hand_over(lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        background.hand_over(lambda: started.append(True))
    assert not started


def test_a_commit_that_hangs_in_librdkafka_is_a_passing_error(monkeypatch):
    monkeypatch.setattr(port, "CONNECT_SECONDS", 0.05)
    released = threading.Event()
    producer = SimpleNamespace(send_offsets_to_transaction=lambda *_: released.wait())
    with pytest.raises(port.KafkaError, match="coordinator has not answered"):
        ConfluentWriter(lambda **_: producer, group=None).commit("events", {0: 1})
    released.set()
