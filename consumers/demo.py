"""A generated day of events, in which clusters appear, drift, merge, split and die."""

from datetime import timedelta
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from incdbscan import Floats
from incdbscan.stream import Settings

DEMO_SETTINGS = Settings(
    features=("x", "y"),
    eps=0.5,
    min_samples=8,
    window=timedelta(hours=1),
    id="id",
    time="time",
    episode_gap=timedelta(minutes=20),
)
START = np.datetime64("2025-01-01", "us")
MILLISECONDS_AN_HOUR = 3_600_000


class Swarm(NamedTuple):
    """Events spread evenly over a disc or a ring. Its centre moves straight from one waypoint to the next."""

    waypoints: list[tuple[float, float, float]]  # hour, x, y; the swarm lives from the first to the last
    radius: float
    hole: float = 0.0  # the inner radius
    rate: float = 1.0  # relative to the other swarms


SWARMS = (
    # Two that meet and part again.
    Swarm([(0, -7, 5), (8, -0.7, 4), (11, -0.7, 4), (18, -7, 6), (24, -8, 2)], radius=1.1),
    Swarm([(0, 6, 6), (8, 0.7, 4), (11, 0.7, 4), (18, 6, 6), (24, 3, 7)], radius=1.1),
    # A ring, and a cluster that lives inside it for a while: shapes that k-means cannot find.
    Swarm([(0, -4, -4), (24, -2, -4)], radius=3.2, hole=2.6, rate=2.5),
    Swarm([(5, -3.6, -4), (15, -2.7, -4)], radius=0.8, rate=0.6),
    Swarm([(13, 7, -7), (24, 6, 0)], radius=1.0, rate=0.8),
    # Strays: a few all day, and two showers.
    Swarm([(0, 0, 0), (24, 0, 0)], radius=11, rate=0.001),
    Swarm([(3, 0, 0), (4, 0, 0)], radius=11, rate=0.25),
    Swarm([(22, 0, 0), (24, 0, 0)], radius=11, rate=0.25),
)


def demo_events(count: int = 60_000, seed: int = 0) -> pa.Table:
    """The columns id, time, x and y, in order of time."""
    random = np.random.default_rng(seed)
    shares = np.array([swarm.rate * (swarm.waypoints[-1][0] - swarm.waypoints[0][0]) for swarm in SWARMS])
    counts = random.multinomial(count, shares / shares.sum())
    events = np.hstack([_sample(swarm, size, random) for swarm, size in zip(SWARMS, counts, strict=True)])
    hours, x, y = events[:, np.argsort(events[0])]
    times = START + (hours * MILLISECONDS_AN_HOUR).astype("timedelta64[ms]")
    ids = [f"e{number}" for number in range(count)]
    return pa.table(
        {"id": ids, "time": pa.array(times, pa.timestamp("us", "UTC")), "x": x.round(4), "y": y.round(4)}
    )


def _sample(swarm: Swarm, count: int, random: np.random.Generator) -> Floats:
    """Rows of hours, x and y."""
    stops, stop_x, stop_y = np.transpose(swarm.waypoints)
    hours = random.uniform(stops[0], stops[-1], count)
    radii = np.sqrt(random.uniform(swarm.hole**2, swarm.radius**2, count))
    angles = random.uniform(0, 2 * np.pi, count)
    x = np.interp(hours, stops, stop_x) + radii * np.cos(angles)
    y = np.interp(hours, stops, stop_y) + radii * np.sin(angles)
    return np.array([hours, x, y])
