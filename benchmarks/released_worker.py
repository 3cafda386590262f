"""Times one version of the library, whichever PYTHONPATH names, and prints microseconds as JSON."""

import json
import sys
import time
from collections.abc import Callable

import numpy as np

from incdbscan import IncrementalDBSCAN, SlidingWindow

PREDICTED_VALUES = 10_000


def main(path: str, eps: float, min_samples: int, window: int) -> dict[str, float]:
    points, batch = np.load(path), window // 100
    IncrementalDBSCAN().insert([[0]])  # which loads the engine
    model = IncrementalDBSCAN(eps, min_samples)
    model.insert(points[:window])
    sliding, ids, middle = (
        SlidingWindow(model, size=window),
        np.arange(len(points)),
        (window + len(points)) // 2,
    )

    def microseconds(call: Callable[[slice], object], start: int, stop: int, rows: int) -> float:
        call(slice(start, start + rows))  # which loads what it needs
        began = time.perf_counter()
        for first in range(start + rows, stop, rows):
            call(slice(first, min(first + rows, stop)))
        return (time.perf_counter() - began) / (stop - start - rows) * 1e6

    return {
        "update": microseconds(
            lambda rows: model.update(points[rows], ids[rows], delete=ids[rows] - window),
            window,
            middle,
            batch,
        ),
        "push": microseconds(lambda rows: sliding.push(points[rows], ids[rows]), middle, len(points), batch),
        "predict": microseconds(
            lambda rows: model.predict(points[rows]), 0, PREDICTED_VALUES // points.shape[1], 1
        ),
    }


if __name__ == "__main__":
    path, eps, min_samples, window = sys.argv[1:]
    print(json.dumps(main(path, float(eps), int(min_samples), int(window))))
