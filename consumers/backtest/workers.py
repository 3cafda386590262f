"""Where trials run: on this machine's cores or on a Dask cluster, both behind `Executor`."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any, NamedTuple

from tqdm import tqdm

from consumers.backtest.trial import BacktestInput, Trial, run_trial
from consumers.errors import RunError, import_extra
from incdbscan import InputError
from incdbscan.stream import Settings

CONNECT_SECONDS = 10


class Workers(NamedTuple):
    """`share` hands data to the workers once, and returns what stands for it in a task's arguments."""

    executor: Executor
    share: Callable[[BacktestInput], Any]


@contextmanager
def local_workers(jobs: int | None = None) -> Iterator[Workers]:
    """Threads, since the engine releases the GIL: they share one history and load the engine once."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ThreadPoolExecutor(jobs or cores, "trial") as executor:
        yield Workers(executor, lambda inputs: inputs)


@contextmanager
def dask_workers(address: str) -> Iterator[Workers]:
    distributed = import_extra("distributed", "dask")
    try:
        distributed.comm.resolve_address(address)  # a client with a malformed address hangs on exit
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--scheduler takes an address such as tcp://host:8786: {error}") from error
    except OSError as error:
        raise RunError(f"no Dask scheduler answers at {address}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
            _require_same_version(client)
            yield Workers(
                client.get_executor(pure=False), lambda inputs: client.scatter([inputs], hash=False)[0]
            )
        except (TimeoutError, distributed.KilledWorker) as error:
            raise RunError(f"the Dask cluster at {address} cannot run the sweep: {error}") from error


def _require_same_version(client: Any) -> None:
    ours = version("incdbscan")
    for worker, theirs in client.run(version, "incdbscan", on_error="return").items():
        if theirs != ours:
            raise RunError(f"the Dask worker {worker} needs incdbscan {ours} installed")


def run_sweep(sweep: Sequence[Settings], inputs: BacktestInput, workers: Workers) -> list[Trial]:
    """A trial for each setting, in the same order. The first failure, or Ctrl-C, stops the rest."""
    shared = workers.share(inputs)
    futures = [workers.executor.submit(run_trial, settings, shared) for settings in sweep]
    try:
        for future in tqdm(
            as_completed(futures), total=len(sweep), unit=" settings", leave=False, disable=None
        ):
            future.result()
    except BaseException:
        for future in futures:
            future.cancel()
        inputs.recording.stop()
        raise
    return [future.result() for future in futures]
