"""Work done on another thread, and the deadline of each call to Kafka."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager
from typing import ParamSpec, TypeVar

from tenacity import Retrying, retry_if_exception_type, stop_before_delay, wait_fixed

from consumers.kafka import port

RETRY_SECONDS = 0.25

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def spawn(task: Callable[[], Result]) -> Future[Result]:
    """Unlike an executor's, the thread is a daemon: a task that hangs cannot keep the process from ending."""
    future = Future[Result]()

    def run() -> None:
        try:
            future.set_result(task())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def request(
    translated: Callable[[], AbstractContextManager[None]], subject: str, repeatable: bool = False
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Gives an adapter's method a deadline, and errors that name `subject`, filled in with its arguments.

    In both libraries some calls never return once a broker has died, whatever timeout they are given.
    Such a call is left behind on its thread. A `repeatable` one is tried until a new leader answers it.
    """

    def decorate(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @functools.wraps(method)
        def bounded(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
            def attempt() -> Result:
                with translated():
                    return method(*arguments, **options)

            answer = spawn(functools.partial(_retrying(), attempt) if repeatable else attempt)
            with port.naming(subject.format(*arguments)):
                if not wait([answer], port.CALL_SECONDS).done:
                    raise port.silence()
                return answer.result()

        return bounded

    return decorate


def _retrying() -> Retrying:
    """It stops a little before the deadline, so that the caller gets the last error."""
    stop = stop_before_delay(port.CALL_SECONDS - RETRY_SECONDS)
    passing = retry_if_exception_type(port.KafkaError)
    return Retrying(stop=stop, wait=wait_fixed(RETRY_SECONDS), retry=passing, reraise=True)


def closer(method: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Closing may fail or hang while the brokers are away. Neither matters to the caller."""

    @functools.wraps(method)
    def bounded(*arguments: Arguments.args, **options: Arguments.kwargs) -> None:
        wait([spawn(lambda: method(*arguments, **options))], port.CLOSE_SECONDS)

    return bounded
