"""What a benchmark reports."""

from pathlib import Path
from typing import NamedTuple

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


class Row(NamedTuple):
    """One measure beside its target. `met` is None where there is no target."""

    name: str
    figure: str
    target: str = ""
    met: bool | None = None
    detail: str = ""
