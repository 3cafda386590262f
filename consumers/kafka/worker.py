"""The service's process: a member of the group, running the shards that the group gives it."""

import gc
import logging
import random
import threading
import time
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from functools import partial

import incdbscan
from consumers.errors import RunError
from consumers.kafka.background import spawn
from consumers.kafka.connection import Connection
from consumers.kafka.health import Health
from consumers.kafka.input_watch import InputWatch
from consumers.kafka.job import Job
from consumers.kafka.monitoring import Metrics, ShardMonitor
from consumers.kafka.ownership import check_before_joining
from consumers.kafka.port import CALL_SECONDS, CLOSE_SECONDS, Assignment, Client, KafkaError, Member
from consumers.kafka.shard import Shard
from consumers.kafka.topics import TopicLayout, prepare_topics, recheck_topics

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25  # with much shorter polls, kafka-python may never finish joining
WATCHDOG_SECONDS = 300
STOP_SECONDS = 10  # for the batches in hand; leaving the group takes a few more
MAX_FAILURES_IN_A_ROW = 30  # with --stop-at-end; a service tries for ever
MAX_BACKOFF_SECONDS = 2
HEALTHY_SECONDS = 60  # this long without a failure ends a row of them
UNASSIGNED = Assignment(frozenset(), None)


class Worker:
    _layout: TopicLayout

    def __init__(self, connection: Connection, job: Job, metrics: Metrics) -> None:
        self._connection, self._job, self._metrics = connection, job, metrics
        self._watch = InputWatch(connection, job.input)
        self._watching: Future[None] | None = None
        self._health = Health(metrics, self._watch, connection.bootstrap_servers)
        self._stopping, self._ended = threading.Event(), threading.Event()
        self._assignment = UNASSIGNED
        self._shards: dict[int, tuple[Shard, Future[None]]] = {}
        self._turned_at = time.monotonic()
        metrics.ready.set_function(lambda: self.why_not_ready() is None)

    def run(self) -> None:
        """Serve until `stop` is called, or the job's end is reached. Passing failures are ridden out."""
        spawn(partial(self._health.run, self._ended))
        failures = 0
        try:
            while not self._stopping.is_set():
                began = self._turned_at = time.monotonic()
                try:
                    return self._serve()
                except KafkaError as error:
                    failures = failures + 1 if time.monotonic() - began < HEALTHY_SECONDS else 1
                    self._back_off(error, failures)
        finally:
            self._ended.set()

    def stop(self) -> None:
        """Have `run` return once the batches in hand are committed, or have had their time."""
        self._stopping.set()

    def why_not_live(self) -> str | None:
        return "the main loop has stopped" if time.monotonic() - self._turned_at > WATCHDOG_SECONDS else None

    def why_not_ready(self) -> str | None:
        """Ready is in the group, with its shards restored and none stuck. A standby is ready too."""
        if problem := self._health.problem():
            return problem
        if self._assignment.generation is None:
            return f"joining group {self._job.group}"
        restored = {number for number, (shard, _) in dict(self._shards).items() if shard.restored}
        return "restoring" if self._assigned() - restored else None

    def _back_off(self, error: KafkaError, failures: int) -> None:
        """Brokers that were never reached are more likely a wrong address than an outage."""
        if not self._connection.brokers or (self._job.stop_at_end and failures > MAX_FAILURES_IN_A_ROW):
            raise error
        self._health.fail(str(error))
        log.warning("rejoining the group", extra={"reason": str(error)})
        self._metrics.rejoins.inc()
        self._stopping.wait(random.uniform(0, min(0.2 * failures, MAX_BACKOFF_SECONDS)))

    def _serve(self) -> None:
        """One membership of the group, on new clients: old ones may cling to a broker that has died.

        After an error nothing but a new membership may take a shard over. Otherwise a worker that was
        frozen would fence the rightful owner.
        """
        with closing(self._connection.open()) as client:
            self._prepare(client)
            with closing(client.member(self._job.input, self._job.group)) as member:
                try:
                    while not (self._stopping.is_set() or self._is_at_end(client)):
                        self._poll_group(member)
                        self._tend_shards(client)
                        self._check_input()
                finally:
                    self._assignment = UNASSIGNED
                    self._stop_shards(STOP_SECONDS if self._stopping.is_set() else CLOSE_SECONDS)
                    self._finish_joining(member)

    def _finish_joining(self, member: Member) -> None:
        """One that is closed while it joins cannot leave, and would keep its shards for a session timeout."""
        deadline = time.monotonic() + CALL_SECONDS
        with suppress(RunError):
            while time.monotonic() < deadline and not self._stopping.is_set():
                if member.poll(POLL_SECONDS).generation:
                    return

    def _prepare(self, client: Client) -> None:
        if self._watching:
            self._check_input()
            self._layout = recheck_topics(client, self._job, self._layout)
            return
        self._layout = prepare_topics(client, self._job)
        check_before_joining(client, self._job, self._layout)
        self._watching = spawn(partial(self._watch.run, self._layout.input, self._ended))
        incdbscan.precompile()  # before joining, so that no shard waits for it
        gc.freeze()  # else every full collection walks the compiler's objects, and stalls a batch

    def _check_input(self) -> None:
        if self._watching and self._watching.done():
            self._watching.result()

    def _poll_group(self, member: Member) -> None:
        before, now = self._assignment, member.poll(POLL_SECONDS)
        self._assignment, self._turned_at = now, time.monotonic()
        if now.generation and (not before.generation or before.partitions != now.partitions):
            log.info("assigned", extra={"shards": sorted(self._assigned())})
            self._health.assign(self._assigned())

    def _tend_shards(self, client: Client) -> None:
        """Stop the revoked shards and start the new ones. The others run on through a rebalance."""
        assigned = self._assigned()
        for number, (shard, run) in list(self._shards.items()):
            shard.stopping |= number not in assigned
            if not run.done():
                _count_silence(shard)
            elif shard.stopping:
                del self._shards[number]  # its error, if any, came of the new owner's fencing
            else:
                run.result()
        if self._assignment.generation is not None:
            for number in assigned - self._shards.keys():
                self._start(client, number)

    def _assigned(self) -> frozenset[int]:
        """A shard goes with the input partition of its number."""
        return self._assignment.partitions.intersection(self._layout.shards)

    def _start(self, client: Client, number: int) -> None:
        shard = Shard(
            number,
            client,
            self._job,
            self._layout,
            ShardMonitor(self._metrics, number),
            self._health.shards[number],
            generation=partial(self._generation_owning, number),
            ends=lambda: self._watch.ends,
        )
        self._shards[number] = shard, spawn(shard.run)

    def _generation_owning(self, number: int) -> object:
        partitions, generation = self._assignment
        return generation if number in partitions else None

    def _stop_shards(self, seconds: float) -> None:
        """One that takes longer is left to end alone. Its successor fences it."""
        shards, self._shards = self._shards.values(), {}
        for shard, _ in shards:
            shard.stopping = True
        if wait([run for _, run in shards], seconds).not_done:
            log.warning("leaving the batches in hand to the next owner")

    def _is_at_end(self, client: Client) -> bool:
        """Whether the whole group is: another worker may yet die and leave its shards to this one."""
        stops, finished = self._layout.stops, all(shard.finished for shard, _ in self._shards.values())
        if stops is None or self._assignment.generation is None or not finished:
            return False
        shown = client.group_offsets(self._job.group, self._job.input, stops)
        return all(shown.get(partition, -1) >= stop for partition, stop in stops.items())


def _count_silence(shard: Shard) -> None:
    """Counts polls, not the clock, so that time in which the whole process was frozen is no silence."""
    shard.silent_seconds += POLL_SECONDS
    if shard.silent_seconds > WATCHDOG_SECONDS:
        raise RunError(f"shard {shard.number} has made no progress for {WATCHDOG_SECONDS} s")
