"""Where the brokers are, how to log in, and which client library speaks to them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from incdbscan import InputError

if TYPE_CHECKING:
    from consumers.kafka.port import Client

CLIENTS = ("confluent", "kafka-python")
DEFAULT_SERVERS = "localhost:9092"

# The guarantees rest on these, or a flag of the command sets them.
RESERVED_OPTIONS = {
    "acks",
    "allow_auto_create_topics",
    "auto_offset_reset",
    "bootstrap_servers",
    "enable_auto_commit",
    "enable_idempotence",
    "enable_partition_eof",
    "group_id",
    "isolation_level",
    "transactional_id",
}


@dataclass(frozen=True)
class Connection:
    """`options` are the client's own, named with underscores. They may hold secrets."""

    bootstrap_servers: str = DEFAULT_SERVERS
    client: str = CLIENTS[0]
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # As of the last `open`. With them, a new client finds the cluster when the given broker is down.
    brokers: list[str] = field(default_factory=list, init=False, compare=False)

    def open(self) -> "Client":
        """Connect, or say in one sentence why that failed."""
        if reserved := sorted(RESERVED_OPTIONS & self.options.keys()):
            raise InputError(f"the Kafka option {reserved[0]} is set by incdbscan itself; remove it")
        client = self._adapter()(self)
        self.brokers[:] = client.brokers() or self.brokers
        return client

    @property
    def servers(self) -> str:
        return ",".join(dict.fromkeys([*self.bootstrap_servers.split(","), *self.brokers]))

    def _adapter(self) -> Callable[["Connection"], "Client"]:
        if self.client == "confluent":
            from consumers.kafka.confluent_client import ConfluentClient

            return ConfluentClient
        from consumers.kafka.python_client import PythonClient

        return PythonClient
