import socket
import sys

import pytest

from consumers.backtest import workers
from tests.backtest.history import OPTIONS, backtest, invoke

SWEEP = [*OPTIONS, "--eps", "0.4,1,3", "--window", "200,5h", "--truth", "anomaly"]


def test_dask_workers_give_the_local_result(events, tmp_path):
    distributed = pytest.importorskip("distributed")
    on_loopback = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    local = backtest(events, *SWEEP, "--jobs", "1")
    assert backtest(events, *SWEEP, "--jobs", "3") == local
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **on_loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert backtest(events, *SWEEP, "--scheduler", cluster.scheduler_address) == local
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
        (older := tmp_path / "incdbscan-0.0.dist-info").mkdir()
        (older / "METADATA").write_text("Name: incdbscan\nVersion: 0.0\n")
        client.run(lambda: sys.path.insert(0, str(tmp_path)))
        outdated = invoke("backtest", events, *SWEEP, "--scheduler", cluster.scheduler_address, status=1)
    assert "needs incdbscan" in outdated.stderr
    assert sum(executed.values()) >= len(local)


def test_a_scheduler_that_does_not_answer_gets_one_message(events, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert (
            "no Dask scheduler" in invoke("backtest", events, *SWEEP, "--scheduler", address, status=1).stderr
        )
