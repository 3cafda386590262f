"""Work done in the background, one task at a time."""

import threading
from collections.abc import Callable
from typing import Self


class Background:
    """A task starts only once the one before it has succeeded. Leaving the `with` block waits for the last.

    Unlike an executor's, its threads are daemons: a task that hangs cannot keep the process from ending.
    """

    def __init__(self) -> None:
        self._thread: threading.Thread | None = None
        self._error: Exception | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.wait()

    def hand_over(self, task: Callable[[], None]) -> None:
        self.wait()
        self._thread = threading.Thread(target=self._run, args=[task], daemon=True)
        self._thread.start()

    def wait(self, seconds: float | None = None) -> bool:
        """Whether the task has ended. Raises what it raised."""
        if self._thread is not None:
            self._thread.join(seconds)
            if self._thread.is_alive():
                return False
        if self._error is not None:
            raise self._error
        return True

    def _run(self, task: Callable[[], None]) -> None:
        try:
            task()
        except Exception as error:
            self._error = error


def ends_within(seconds: float, task: Callable[[], None]) -> bool:
    """For a call that may never return, and is then left behind."""
    background = Background()
    background.hand_over(task)
    return background.wait(seconds)
