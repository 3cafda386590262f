"""Times one incremental peer. It runs in the peers' own environment, where `incdbscan` is not ours."""

import sys
import time

import numpy as np


def main(peer: str, path: str, eps: float, min_samples: int, window: int, batch: int, metric: str) -> float:
    points = np.load(path)
    if peer == "incdbscan":
        from incdbscan import IncrementalDBSCAN

        model = IncrementalDBSCAN(eps=eps, min_pts=min_samples)
    else:
        from incdbscan_rs import IncrementalDBSCAN

        # It has no cosine, which on unit vectors is this Euclidean distance.
        model = IncrementalDBSCAN(eps=(2 * eps) ** 0.5 if metric == "cosine" else eps, min_pts=min_samples)
    model.insert(points[:window])
    began = time.perf_counter()
    for start in range(window, len(points), batch):
        model.insert(points[start : start + batch])
        model.delete(points[start - window : start - window + batch])
    return (time.perf_counter() - began) / (len(points) - window)


if __name__ == "__main__":
    peer, path, eps, min_samples, window, batch, metric = sys.argv[1:]
    print(main(peer, path, float(eps), int(min_samples), int(window), int(batch), metric))
