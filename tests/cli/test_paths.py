"""No output may harm an input, leave litter behind, or take over the terminal."""

import os
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest

from tests.cli.calling import call

ROOT = Path(__file__).parents[2]
CONFIG = """# ours
features = "x"
eps = "1,2"  # to try
window = 50
group = "g"

[kafka]
# TLS
ssl_ca_location = "ca.pem"
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    Path("in.csv").write_text(
        "x,bad\n"
        + "".join(f"{row % 3 + 90 * (row % 70 == 69)},{int(row % 70 == 69)}\n" for row in range(400))
    )
    Path("k.toml").write_text('features = "x"\neps = 1\n')
    call("replay", "in.csv", "--config", "k.toml", "--emit", "none", "--save", "model")
    os.link("in.csv", "link.csv")


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    "command",
    [
        "replay in.csv --config k.toml --report k.toml",
        "replay in.csv --config k.toml --save ./k.toml",
        "replay in.csv --config k.toml --out link.csv",
        "replay in.csv --baseline model --report model",
        "replay in.csv --config k.toml --out new.csv --final ./new.csv",
        "backtest in.csv --baseline model --truth bad --write-config model",
        "backtest in.csv --config k.toml --truth bad --write-config in.csv",
        "tune in.csv --config k.toml --report k.toml",
        "demo --write-events new.csv --write-config new.csv",
    ],
)
def test_an_output_that_names_another_path_of_the_command_is_refused(command):
    before = contents()
    assert "named twice" in call(*command.split(), status=2).stderr
    assert contents() == before


@pytest.mark.parametrize("ending", ["- --out in.csv < in.csv", "in.csv >> in.csv"])
def test_the_standard_streams_count_as_paths(ending):
    before, command = contents(), f"'{sys.executable}' -m consumers.cli replay --config k.toml {ending}"
    result = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert (result.returncode, "named twice" in result.stderr, contents()) == (2, True, before)


def test_writing_the_winner_into_the_config_keeps_the_rest_of_it():
    Path("k.toml").write_text(CONFIG)
    call(
        "backtest",
        "in.csv",
        "--config",
        "k.toml",
        "--truth",
        "bad",
        "--write-config",
        "k.toml",
        "--min-samples",
        3,
    )
    text = Path("k.toml").read_text()
    assert all(comment in text for comment in ("# ours", "# to try", "# TLS"))
    config = tomllib.loads(text)
    assert config.pop("eps") in (1, 2)
    assert config == {
        "features": ["x"],
        "window": 50,
        "min_samples": 3,
        "group": "g",
        "kafka": {"ssl_ca_location": "ca.pem"},
    }


def test_sigterm_leaves_no_partial_output_and_no_scratch_folder(monkeypatch):
    Path("in.csv").write_text("x\n" + "".join(f"{row % 997}\n" for row in range(3_000_000)))
    before = contents().keys()
    monkeypatch.setenv("TMPDIR", str(Path.cwd()))
    command = [
        sys.executable,
        "-m",
        "consumers.cli",
        "replay",
        "in.csv",
        "--config",
        "k.toml",
        "--out",
        "out.csv",
    ]
    with subprocess.Popen(command) as process:
        while not list(Path().glob(".incdbscan-*")):
            assert process.poll() is None
            time.sleep(0.005)
        process.terminate()
    assert (process.returncode, contents().keys()) == (143, before)


@pytest.mark.parametrize(
    ("arguments", "status"), [("tune", 0), ("replay --features z --eps 1", 2), ("replay --x\x1b[2J", 2)]
)
def test_names_reach_the_terminal_without_their_escape_sequences(arguments, status):
    name = "in\x1b]0;title\x07.csv"
    Path(name).write_text("x\x1b[2J\x9b,y\n" + "".join(f"{row % 17},{row % 5}\n" for row in range(300)))
    result = call(*arguments.split(), name, status=status, color=True)
    assert "[2J" in result.output and not set(result.output) & set("\x1b\x07\x9b")
    if status == 0:
        assert tomllib.loads(result.stdout)["features"][0] == "x\x1b[2J\x9b"
