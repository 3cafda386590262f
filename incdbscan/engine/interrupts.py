"""Keeps steps whole: other threads wait for them, and so does Ctrl-C."""

import _signal  # type: ignore[import-not-found]  # `signal` wraps it in enums, at 10 µs a call
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, Self

SIGINT = _signal.SIGINT


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped an update between steps. `changes` is what the finished ones would return."""

    def __init__(self, changes: Any) -> None:
        super().__init__(f"interrupted between steps; the finished ones are in `changes`: {changes!r}")
        self.changes = changes


def interruption(error: BaseException, changes: Any) -> BaseException:
    """What to raise for a signal handler's `error`, once the step that it came in is finished."""
    return Interrupted(changes) if isinstance(error, KeyboardInterrupt) else error


class Guard:
    """As a context manager, it takes a lock, and refuses if an update stopped while `mid_step` was set."""

    def __init__(self, subject: str) -> None:
        self._subject, self.lock, self.mid_step = subject, threading.RLock(), False

    def __enter__(self) -> Self:
        self.lock.acquire()
        if self.mid_step:
            self.lock.release()
            raise RuntimeError(f"an update of this {self._subject} stopped halfway; load or build another")
        return self

    def __exit__(self, *exception: object) -> None:
        self.lock.release()


class HeldInterrupt:
    """Within this context, the handler of SIGINT runs only in `deliver`. What it raises lands in `error`."""

    error: BaseException | None = None
    _handler: Callable[..., Any] | None = None
    _held: tuple[int, FrameType | None] | None = None

    def __enter__(self) -> "HeldInterrupt":
        if threading.get_ident() == threading.main_thread().ident and callable(_signal.getsignal(SIGINT)):
            self._handler = _signal.signal(SIGINT, self._hold)
        return self

    def _hold(self, number: int, frame: FrameType | None) -> None:
        self._held = number, frame

    def deliver(self) -> bool:
        """Run the handler if a signal came, and say whether to stop."""
        if self._held and self._handler:
            held, self._held = self._held, None
            try:
                self._handler(*held)
            except BaseException as error:
                self.error = error
        return self.error is not None

    def __exit__(self, *exception: object) -> None:
        if self._handler:
            _signal.signal(SIGINT, self._handler)
            if self._held:
                self.deliver()
