"""The pages that wait for one receiver. However many come, its memory and its messages are bounded."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable

from consumers.notify import wording
from consumers.notify.receiver import Receiver
from consumers.notify.wording import Notice, Page

log = logging.getLogger(__name__)

BURST = 10  # messages that may go out at once, and pages that a digest lists
LONGEST_PAUSE_SECONDS = 15


class Outbox:
    """A token bucket. Pages that outnumber the tokens go out as one digest."""

    def __init__(
        self, receiver: Receiver, digest_seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._receiver, self._digest_seconds, self._clock = receiver, digest_seconds, clock
        self._listed: list[Page] = []
        self._reasons: Counter[str] = Counter()
        self._full_at = self._retry_at = -math.inf  # of the bucket; after a failure
        self._failures = 0

    def __len__(self) -> int:
        return self._reasons.total()

    def add(self, pages: Iterable[Page]) -> None:
        for page in pages:
            self._reasons[page.reason] += 1
            self._listed.append(page)
            if len(self._listed) > BURST:
                self._listed.remove(min(reversed(self._listed), key=_urgency))

    def clear(self) -> None:
        self._listed, self._reasons = [], Counter()

    def send_due(self, last: bool = False) -> None:
        """The `last` pages wait for no token."""
        while len(self) and self._clock() >= self._retry_at and (last or self._has_tokens(1)):
            if len(self) > 1 and not self._has_tokens(len(self)):
                if self._send(wording.digest(self._listed, self._reasons), len(self)):
                    self.clear()
            elif self._send(wording.single(self._listed[0]), 1):
                self._reasons -= Counter([self._listed.pop(0).reason])

    def _has_tokens(self, count: int) -> bool:
        return count <= BURST and self._full_at - self._clock() <= (BURST - count) * self._digest_seconds

    def _send(self, notice: Notice, pages: int) -> bool:
        details = {"receiver": self._receiver.name, "pages": pages}
        if self._receiver.send(notice):
            self._failures, self._full_at = 0, max(self._full_at, self._clock()) + self._digest_seconds
            log.info("sent", extra=details)
            return True
        self._failures += 1
        self._retry_at = self._clock() + min(self._failures, LONGEST_PAUSE_SECONDS)
        log.error("the receiver is away, or refused; trying again", extra=details)
        return False


def _urgency(page: Page) -> float:
    return math.inf if page.score is None or page.reason == "silence" else page.score
