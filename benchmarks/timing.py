"""Wall-clock timing."""

import time
from collections.abc import Callable
from typing import Any


def seconds(function: Callable[..., object], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start
