"""What the service is asked to do."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from incdbscan import InputError
from incdbscan.stream import Settings

if TYPE_CHECKING:
    from consumers.kafka.registry import Registry

TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")


@dataclass(frozen=True)
class Job:
    """All the workers of a group share one."""

    settings: Settings
    group: str
    input: str
    output: str
    alerts: str  # may be the output topic
    dead_letters: str
    state: str
    since: datetime | None = None  # where new state starts in the input
    merge_wait: timedelta = timedelta(seconds=1)
    snapshot_events: int = 100_000
    stop_at_end: bool = False
    rebuild: bool = False
    reconfigure: bool = False
    table: str | None = None
    replication_factor: int | None = None
    registry: "Registry | None" = None

    def __post_init__(self) -> None:
        named = {
            "--input": self.input,
            "--output": self.output,
            "--dead-letters": self.dead_letters,
            "--state-topic": self.state,
        }
        if self.alerts != self.output:
            named["--alerts"] = self.alerts
        if self.table is not None:
            named["--table"] = self.table
            if self.settings.baseline is not None:
                raise InputError("--baseline makes no clusters, so there is nothing for --table to hold")
        for option, topic in named.items():
            if not TOPIC_NAME.fullmatch(topic):
                raise InputError(
                    f"{option} {topic!r}: a topic's name has only letters, digits, '.', '_', '-'"
                )
            if len(sharing := [other for other in named if named[other] == topic]) > 1:
                raise InputError(f"{' and '.join(sharing)} must be different topics")
