"""What the live view asks of its source."""

import threading
from typing import Literal, Protocol

import msgspec

from consumers.web.scene import AlertLog, Record, Scene


class Status(msgspec.Struct):
    state: Literal["live", "catching up", "stale", "playing", "finished"]
    detail: str = ""
    quiet_seconds: float | None = None  # since the service last wrote anything
    progress: float | None = None  # the share of a history that has been played


class Feed(Protocol):
    """`run` works on a thread of its own. Others hold `lock` while they read, and never while they wait."""

    lock: threading.Lock
    alerts: AlertLog
    version: int  # rises with each change

    def run(self, stopping: threading.Event) -> None: ...

    def status(self) -> Status:
        """It needs no lock."""

    def scene(self, key: str) -> Scene: ...

    def summaries(self) -> list[Record]:
        """Of all live clusters."""

    @property
    def is_geographic(self) -> bool: ...
