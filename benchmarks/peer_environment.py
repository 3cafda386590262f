"""Peers run in an environment of their own: one has our import name, one an older Kafka client."""

import subprocess
import sys
import venv
from pathlib import Path

ENVIRONMENT = Path(__file__).parents[1] / "build" / "peers"


def peer_seconds(requirement: str, worker: str, *arguments: object) -> float:
    """What a script in this folder prints."""
    python = ENVIRONMENT / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    if not python.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    subprocess.run([python, "-Im", "pip", "install", "--quiet", requirement], check=True)
    script = Path(__file__).with_name(worker)
    return float(subprocess.check_output([python, "-I", script, *map(str, arguments)], cwd=ENVIRONMENT))
