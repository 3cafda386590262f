"""What a page loads on demand, by name and compressed. A report holds them, and `watch` serves them."""

import gzip
from collections.abc import Callable
from functools import cache
from importlib.resources import files

import msgspec
import plotly.offline

from consumers.web.land import land

LEAFLET = files("xstatic.pkg.leaflet") / "data"
SHARED: dict[str, Callable[[], bytes]] = {
    "plotly.js": lambda: plotly.offline.get_plotlyjs().encode(),
    "leaflet.js": (LEAFLET / "leaflet.js").read_bytes,
    "leaflet.css": (LEAFLET / "leaflet.css").read_bytes,
    "land": lambda: msgspec.json.encode(land()),
}
FOR_MAPS = ("leaflet.js", "leaflet.css", "land")


@cache
def shared(name: str) -> bytes:
    return compressed(SHARED[name]())


def packed(value: object) -> bytes:
    return compressed(msgspec.json.encode(value))


def compressed(data: bytes) -> bytes:
    return gzip.compress(data, compresslevel=4, mtime=0)
