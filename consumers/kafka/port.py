"""All that the service asks of a Kafka client. Each client library has an adapter to it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from consumers.errors import RunError
from consumers.kafka.messages import Messages

Offsets = dict[int, int]  # by partition

# Moments for `Client.offsets`, beside milliseconds since 1970. The numbers are the protocol's.
FIRST = -2
END = -1

USUAL_MAX_BYTES = 2**20  # of a batch of messages
MAX_POLL_MESSAGES = 10_000
MAX_PENDING_SENDS = 20_000
MAX_PENDING_BYTES = 2**24
CONNECT_SECONDS = 10
CALL_SECONDS = 15  # with stock settings, a dead broker's partitions have new leaders after 9 to 14 s
CLOSE_SECONDS = 2

# Defaults that both libraries know by these names, and that users may override.
GROUP_DEFAULTS = {"session_timeout_ms": 10_000, "heartbeat_interval_ms": 1_000}
# One step can relabel millions of points, and all its records belong to one transaction.
# A take-over aborts a dead worker's transaction at once, so nobody waits this long.
TRANSACTION_DEFAULTS = {"transaction_timeout_ms": 600_000}
RETRY_DEFAULTS = {"retry_backoff_ms": 10, "reconnect_backoff_max_ms": 1_000}
# A group's offsets are asked of a new consumer, since an admin client clings to a coordinator that has
# moved. It does not wait for other shards' open transactions.
OFFSET_READER = {"isolation_level": "read_uncommitted", "group_instance_id": None}

# Error codes of the Kafka protocol that no retry will mend.
OFFSET_OUT_OF_RANGE = 1
UNKNOWN_TOPIC = 3
TOPIC_EXISTS = 36
BAD_LOGIN = {33, 58}
NOT_AUTHORISED = {29, 30, 31, 53}
BAD_MESSAGE = {10, 18, 32, 87}
BAD_SETTING = {17, 23, 24, 26, 35, 37, 38, 40, 44, 50}

# What the clients give as a topic's id, on brokers that have none.
NO_TOPIC_IDS = {"0" * 32, "None"}

LOGIN_ADVICE = "check the SASL mechanism, user and password"


class KafkaError(RunError):
    """A failure that may pass, such as a broker's restart or another worker's take-over."""


class OffsetGoneError(KafkaError):
    """A reader's position is no longer in the partition."""


class RefusedError(RunError):
    """Kafka will refuse this again, however often it is asked."""


def failure(code: int | None, detail: str) -> RunError:
    """The port's error for one of the protocol's codes."""
    if code == OFFSET_OUT_OF_RANGE:
        return OffsetGoneError(detail)
    if code in BAD_LOGIN:
        return RefusedError(f"Kafka refused the login; {LOGIN_ADVICE}: {detail}")
    if code in NOT_AUTHORISED | BAD_MESSAGE | BAD_SETTING:
        return RefusedError(f"Kafka refused a request: {detail}")
    return KafkaError(f"Kafka failed: {detail}")


@contextmanager
def naming(activity: str) -> Iterator[None]:
    """Adds to Kafka's errors what was being done, since the libraries seldom name the topic."""
    try:
        yield
    except (KafkaError, RefusedError) as error:
        raise type(error)(f"{error} ({activity})") from error


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def silence() -> KafkaError:
    return KafkaError(f"Kafka has not answered in {CALL_SECONDS} s")


def unreachable(servers: str, detail: str) -> KafkaError:
    return KafkaError(
        f"cannot reach Kafka at {servers}; check --bootstrap-servers, and TLS if the brokers use it: {detail}"
    )


class Topic(NamedTuple):
    id: str  # differs when a topic is deleted and created again
    partitions: int
    replicas: int  # of the partition with the fewest

    def replaces(self, former_id: str) -> bool:
        return self.id != former_id and NO_TOPIC_IDS.isdisjoint([self.id, former_id])


class Assignment(NamedTuple):
    partitions: frozenset[int]
    generation: object | None  # the client's proof of membership; None while the group rebalances


class Reader(Protocol):
    """Reads committed messages from given offsets. It is in no group, and never resets an offset."""

    topic: str

    def poll(self, seconds: float) -> Messages:
        """Whatever has arrived, waiting at most `seconds` for the first message."""

    def position(self, partition: int) -> int:
        """The next offset to be read. It passes transaction markers and aborted messages."""

    def end(self, partition: int) -> int | None:
        """The partition's end at the last fetch, if there was one."""

    def pause(self, partitions: Collection[int]) -> None:
        """Fetch from all partitions but these."""

    def close(self) -> None: ...


class Writer(Protocol):
    """An idempotent producer. `fence`, `begin` and `commit` need a transactional id."""

    def fence(self) -> None:
        """Shut out all earlier writers with this transactional id, and settle what they left open."""

    def begin(self) -> None: ...

    def send(
        self,
        topic: str,
        partition: int | None,
        keys: Iterable[bytes | None],
        values: Iterable[bytes | None],
        timestamps: Iterable[int] | None = None,
    ) -> None:
        """Queue messages, and wait while too many are pending. With no partition, murmur2 picks by key."""

    def flush(self) -> None:
        """Returns only if every message sent so far was acknowledged."""

    def commit(self, topic: str, offsets: Offsets, generation: object | None = None) -> None:
        """Commit the messages and the group's offsets. The group refuses a stale `generation`."""

    def close(self) -> None:
        """Drop what is pending, and try to abort an open transaction."""


class Member(Protocol):
    """A place in a consumer group. It delivers no messages."""

    def poll(self, seconds: float) -> Assignment: ...

    def commit(self, offsets: Offsets) -> None:
        """The group's offsets, outside any transaction."""

    def close(self) -> None: ...


class Client(Protocol):
    """A connection to a cluster. Several threads may share it, but not what it hands out.

    Each call, here and on what it hands out, raises `KafkaError` after `CALL_SECONDS` without progress.
    """

    def describe(self, topic: str) -> Topic | None: ...

    def topic_settings(self, topic: str) -> dict[str, str]: ...

    def brokers(self) -> list[str]:
        """The addresses of those that are up."""

    def create(self, topic: str, partitions: int, replicas: int, settings: Mapping[str, str]) -> None:
        """It is no error if another worker was quicker."""

    def grow(self, topic: str, partitions: int) -> None: ...

    def delete_before(self, topic: str, partition: int, offset: int) -> None: ...

    def offsets(self, topic: str, partitions: Iterable[int], at: int, committed: bool = True) -> Offsets:
        """The first offsets at or after a moment, else -1. A `committed` END stops at open transactions."""

    def group_offsets(self, group: str, topic: str, partitions: Iterable[int]) -> Offsets:
        """Those that the group has committed."""

    def reader(self, topic: str, offsets: Offsets) -> Reader: ...

    def writer(
        self, transactional_id: str | None = None, group: str | None = None, max_bytes: int = USUAL_MAX_BYTES
    ) -> Writer:
        """Its batches stay within `max_bytes`, the `max.message.bytes` of its topics."""

    def member(self, topic: str, group: str) -> Member: ...

    def close(self) -> None: ...
