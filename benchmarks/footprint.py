"""Memory, and the time to start."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Iterable, Iterator
from statistics import median

import numpy as np

from benchmarks.rows import Row
from benchmarks.timing import seconds
from benchmarks.workloads import SEED, Floats, blobs, embeddings, uniform
from incdbscan import IncrementalDBSCAN, SlidingWindow

WINDOW = 100_000
FIRST_INSERT = "from incdbscan import IncrementalDBSCAN; IncrementalDBSCAN().insert([[0, 0]])"

PEAK_OF_NOISE = """
import numpy as np, incdbscan, pathlib, re
def resident(name):
    return int(re.search(name + r":\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) * 1024
points = np.random.default_rng(0).random((500_000, 2)) * 1e5
incdbscan.IncrementalDBSCAN(1, 5).insert(points[:1000])
pathlib.Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
before = resident("VmRSS")
incdbscan.IncrementalDBSCAN(1, 5).insert(points)
print((resident("VmHWM") - before) / len(points))
"""


def mapped_bytes(window: SlidingWindow) -> int:
    """Those of the large tables, which tracemalloc does not see."""
    tables = window.model._clustering.driver.storage._memory.values()
    return sum(len(table._pages or b"") for table in tables)


def bytes_after_each(window: SlidingWindow, batches: Iterable[Floats]) -> list[int]:
    """All that the window has allocated, whether it has touched it or not."""
    tracemalloc.start()
    sizes = []
    for batch in batches:
        window.push(batch)
        del batch
        sizes.append(tracemalloc.get_traced_memory()[0] + mapped_bytes(window))
    tracemalloc.stop()
    return sizes


def memory_rows() -> Iterator[Row]:
    IncrementalDBSCAN().insert([[0, 0]])  # so that loading the engine is not counted
    rng = np.random.default_rng(SEED)
    for neighbours in (0.01, 5.7, 13, 500, 1e6):
        window = SlidingWindow(IncrementalDBSCAN(1, 5), WINDOW)
        size = max(bytes_after_each(window, np.split(uniform(rng, WINDOW, neighbours), 250))) / WINDOW
        name = f"memory in 2-D, {min(neighbours, WINDOW):,g} neighbours a point"
        yield Row(name, f"{size:.0f} bytes a point", "≤ 400", size <= 400)
    if sys.platform == "linux":
        peak = float(subprocess.check_output([sys.executable, "-c", PEAK_OF_NOISE]))
        yield Row(
            "peak resident memory, 500,000 noise points", f"{peak:.0f} bytes a point", "≤ 400", peak <= 400
        )
    turns = (blobs(rng, WINDOW // 5, 2) for _ in range(100))
    sizes = bytes_after_each(SlidingWindow(IncrementalDBSCAN(0.45, 10), WINDOW // 5), turns)
    growth = sizes[-1] / sizes[9]
    yield Row("memory after 100 turns of new blobs", f"{growth:.2f}× that after 10", "flat", growth <= 1.1)
    spread = embeddings(WINDOW)
    copies = spread[0] + rng.normal(size=spread.shape) * 1e-3
    near, far = (
        bytes_after_each(SlidingWindow(IncrementalDBSCAN(0.2, 5, "cosine")), np.split(points, 100))[-1]
        / WINDOW
        for points in (copies, spread)
    )
    detail = f"{near:,.0f} against {far:,.0f} bytes a point"
    yield Row(
        "memory of 100,000 near copies of an embedding",
        f"{near / far:.2f}× spread ones",
        "≤ 1×",
        near <= far,
        detail,
    )


def python(program: str, **variables: str) -> float:
    options = {"env": os.environ | variables, "check": True, "capture_output": True}
    return seconds(subprocess.run, [sys.executable, "-c", program], **options)


def start_rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as cache:
        first = python(FIRST_INSERT, NUMBA_CACHE_DIR=cache)
        rest = python("import incdbscan; incdbscan.precompile()", NUMBA_CACHE_DIR=cache)
    detail = f"{first:.0f} s to the first insert, {rest:.0f} s for all queries"
    yield Row("first compile", f"{first + rest:.0f} s", "≤ 30 s", first + rest <= 30, detail)
    ours, theirs = (
        median(python(program) for _ in range(5)) for program in (FIRST_INSERT, "import sklearn.cluster")
    )
    figure = f"{ours / theirs:.2f}× `import sklearn.cluster`"
    yield Row("import and first insert", figure, "≤ 1.5×", ours <= 1.5 * theirs, f"{ours:.2f} s")
    helping = median(python("from consumers.cli.main import main; main(['--help'])") for _ in range(5))
    yield Row("`incdbscan --help`", f"{helping:.2f} s")


def measure() -> Iterator[Row]:
    yield from start_rows()
    yield from memory_rows()
