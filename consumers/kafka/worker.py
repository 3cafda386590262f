"""The service's process: a member of the group, running the shards that the group gives it."""

import gc
import logging
import random
import threading
import time
from contextlib import closing, suppress
from functools import partial

import incdbscan
from consumers.errors import RunError
from consumers.kafka.job import Job
from consumers.kafka.monitoring import Metrics
from consumers.kafka.ownership import check_before_joining
from consumers.kafka.port import Assignment, Client, KafkaError, Member
from consumers.kafka.shard import Shard
from consumers.kafka.topics import prepare_topics
from incdbscan import InputError

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25  # with much shorter polls, kafka-python may never finish joining
INPUT_CHECK_SECONDS = 2
WATCHDOG_SECONDS = 300  # kafka-python's transactional calls have no timeout
MAX_FAILURES_IN_A_ROW = 30
MAX_BACKOFF_SECONDS = 5
HEALTHY_SECONDS = 60  # this long without a failure ends a row of them
UNASSIGNED = Assignment(frozenset(), None)


class Worker:
    def __init__(self, client: Client, job: Job, metrics: Metrics) -> None:
        self._client, self._job, self._metrics = client, job, metrics
        self._layout = prepare_topics(client, job)
        check_before_joining(client, job, self._layout)
        self._stopping = threading.Event()
        self._assignment = UNASSIGNED
        self._shards: dict[int, Shard] = {}
        self._polled_at = self._input_checked_at = time.monotonic()

    def run(self) -> None:
        """Serve until `stop` is called, or the job's end is reached. Passing failures are ridden out."""
        incdbscan.precompile()  # before joining, so that no shard waits for it
        gc.freeze()  # else every full collection walks the compiler's objects, and stalls a batch
        failures = 0
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                self._serve()
                return
            except KafkaError as error:
                failures = failures + 1 if time.monotonic() - began < HEALTHY_SECONDS else 1
                if failures > MAX_FAILURES_IN_A_ROW:
                    raise
                log.warning("rejoining the group", extra={"reason": str(error)})
                self._metrics.rejoins.inc()
                self._stopping.wait(random.uniform(0, min(0.1 * 2**failures, MAX_BACKOFF_SECONDS)))

    def stop(self) -> None:
        """Have `run` return once the batches in hand are committed."""
        self._stopping.set()

    def is_live(self) -> bool:
        return time.monotonic() - self._polled_at < WATCHDOG_SECONDS

    def is_ready(self) -> bool:
        """In the group, with every assigned shard restored. A standby is ready too."""
        shards = dict(self._shards)
        restored = all(number in shards and shards[number].restored for number in self._assigned())
        return self._assignment.generation is not None and restored

    def _serve(self) -> None:
        """One membership of the group. After an error nothing but a new one may take a shard over: a worker
        that was frozen would otherwise fence the rightful owner."""
        with closing(self._client.member(self._job.input, self._job.group)) as member:
            try:
                while not (self._stopping.is_set() or self._is_at_end()):
                    self._poll_group(member)
                    self._tend_shards()
                    self._check_input()
            finally:
                self._assignment = UNASSIGNED
                self._stop_shards()

    def _poll_group(self, member: Member) -> None:
        before, now = self._assignment, member.poll(POLL_SECONDS)
        self._assignment, self._polled_at = now, time.monotonic()
        if now.generation and (not before.generation or before.partitions != now.partitions):
            log.info("assigned", extra={"shards": sorted(self._assigned())})

    def _tend_shards(self) -> None:
        """Stop the revoked shards and start the new ones. The others run on through a rebalance."""
        assigned = self._assigned()
        for number, shard in list(self._shards.items()):
            shard.stopping |= number not in assigned
            self._watch(shard)
            if shard.stopping and not shard.is_alive():
                del self._shards[number]  # its error, if any, came of the new owner's fencing
            elif shard.error and not shard.stopping:
                raise shard.error
        if self._assignment.generation is not None:
            for number in assigned - self._shards.keys():
                self._start(number)

    def _assigned(self) -> frozenset[int]:
        """A shard goes with the input partition of its number."""
        return self._assignment.partitions.intersection(self._layout.shards)

    def _start(self, number: int) -> None:
        generation = partial(self._generation_owning, number)
        self._shards[number] = Shard(number, self._client, self._job, self._layout, self._metrics, generation)
        self._shards[number].start()

    def _generation_owning(self, number: int) -> object:
        partitions, generation = self._assignment
        return generation if number in partitions else None

    def _stop_shards(self) -> None:
        for shard in self._shards.values():
            shard.stopping = True
        for shard in self._shards.values():
            while shard.is_alive():
                self._watch(shard)
                shard.join(POLL_SECONDS)
        self._shards = {}

    def _watch(self, shard: Shard) -> None:
        """Counts polls, not the clock, so that time in which the whole process was frozen is no silence."""
        shard.silent_seconds += POLL_SECONDS if shard.is_alive() else 0
        if shard.silent_seconds > WATCHDOG_SECONDS:
            raise RunError(f"shard {shard.number} has made no progress for {WATCHDOG_SECONDS} s")

    def _check_input(self) -> None:
        if time.monotonic() - self._input_checked_at < INPUT_CHECK_SECONDS:
            return
        with suppress(KafkaError):  # the shards ride out a broker's restart, so this must too
            now, before = self._client.describe(self._job.input), self._layout.input
            if now is None or (now.id, now.partitions) != (before.id, before.partitions):
                raise InputError(f"topic {self._job.input} was deleted, or its number of partitions changed")
        self._input_checked_at = time.monotonic()

    def _is_at_end(self) -> bool:
        """Whether the whole group is: another worker may yet die and leave its shards to this one."""
        stops = self._layout.stops
        if stops is None or not self.is_ready() or not all(shard.finished for shard in self._shards.values()):
            return False
        shown = self._client.group_offsets(self._job.group, self._job.input)
        return all(shown.get(partition, -1) >= stop for partition, stop in stops.items())
