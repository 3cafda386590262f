"""How a command that runs until it is told to stop is told."""

import faulthandler
import signal
from collections.abc import Callable

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
STANDARD_ERROR = 2
EXIT_SECONDS = 27  # Kubernetes kills after 30


def on_first_signal(stop: Callable[[], None]) -> None:
    """A second signal ends the process at once, which loses nothing either."""

    def handle(*_: object) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        # Its timer needs neither the interpreter's lock nor the main thread, so it works in any state.
        faulthandler.dump_traceback_later(EXIT_SECONDS, exit=True, file=STANDARD_ERROR)
        stop()

    for number in STOP_SIGNALS:
        signal.signal(number, handle)
