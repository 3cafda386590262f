import subprocess
import sys
from datetime import timedelta

import click
import pytest
from click.testing import CliRunner

from consumers.cli.command import _options as command_options
from consumers.cli.command import command, config_table
from consumers.cli.main import COMMANDS, main
from consumers.cli.options import settings_options, sweep_options
from consumers.errors import import_extra
from incdbscan import InputError
from incdbscan.stream import COMMAND_OPTIONS, Settings
from tests.cli.calling import call

REQUIRED = ("--features", "x,y", "--eps", "1")


def parse(options, *arguments, env=None):
    """What a command with these options is given, and its config's [kafka] table."""
    seen = {}

    @command
    @options
    def probe(**given):
        seen.update(given, kafka=config_table("kafka"))

    result = CliRunner().invoke(probe, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return seen


@pytest.fixture
def config(tmp_path):
    return tmp_path / "config.toml"


def test_a_flag_overrides_a_variable_which_overrides_the_file(config):
    config.write_text('features = "x"\neps = 1\nmin_samples = 1\nlags = 1\n[kafka]\nacks = 1', "utf-8-sig")
    env = {"INCDBSCAN_CONFIG": str(config), "INCDBSCAN_MIN_SAMPLES": "2", "INCDBSCAN_LAGS": "2"}
    assert parse(settings_options, "--lags", 3, env=env) == {
        "settings": Settings(("x",), 1, min_samples=2, lags=3),
        "kafka": {"acks": 1},
    }


def test_settings_survive_the_trip_through_a_config_file(config):
    settings = Settings(
        ("speed, km/h", 'größe "a"'),
        1e-7,
        window=timedelta(hours=36),
        scale=(0.1, 3e20),
        emit=(),
        warm_up=0,
        id="n",
    )
    config.write_text(settings.to_toml(), "utf-8")
    assert parse(settings_options, "--config", config)["settings"] == settings


@pytest.mark.parametrize(("text", "metres"), [("500", 500), ("500m", 500), ("2.5 KM", 2500)])
def test_geo_takes_distances(text, metres):
    assert parse(settings_options, *REQUIRED, "--metric", "geo", "--eps", text)["settings"].eps == metres


def test_names_may_have_spaces_and_quotes():
    settings = parse(settings_options, "--eps", 1, "--features", 'a b, "c,d" ,e')["settings"]
    assert settings.features == ("a b", "c,d", "e")


def test_a_sweep_is_every_combination(config):
    config.write_text('eps = [1, 2, 2]\nwindow = ["all", "1h"]')
    sweep = parse(sweep_options, "--config", config, "--features", "x,y", "--scale", "none,robust,1,2;3,4")[
        "sweep"
    ]
    assert [(each.eps, each.window, each.scale) for each in sweep] == [
        (eps, window, scale)
        for eps in (1, 2)
        for window in (None, timedelta(hours=1))
        for scale in (None, "robust", (1, 2), (3, 4))
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("min_sample = 3", "unknown option 'min_sample'; did you mean 'min_samples'?"),
        ("min_samples = 2.5", "'2.5' is not a valid integer"),
        ("[incdbscan]\neps = 1", "unknown table [incdbscan]"),
        ("window = 7d", "is not a TOML file"),
        ('window = "7 days"', "nor a duration"),
        ('max_future = "60"', "needs a unit"),
        ('scale = "minmax"', "not standard, robust"),
    ],
)
def test_a_wrong_config_is_named(config, text, message):
    config.write_text(text)
    assert message in call("replay", "-", *REQUIRED, "--config", config, status=2).stderr


def test_the_library_knows_which_options_belong_to_commands():
    commands = [main.get_command(None, name) for name in COMMANDS]
    options = {option for each in commands for option in command_options(each)}
    assert options | {"kafka", "registry"} == COMMAND_OPTIONS | set(Settings.__annotations__)


def test_one_config_serves_all_commands(config):
    config.write_text('group = "live"\ntopic = "events"\nfrom = 2024-01-01\nfeatures = ["x"]\neps = 1')
    assert "Events:   1 " in call("replay", "-", "--config", config, input="x\n1\n").stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name):
    assert name in call("--help").stdout
    assert "--config" in call(name, "--help").stdout


def test_the_first_help_loads_no_heavy_library():
    code = "from consumers.cli.main import main; main(['-h'], standalone_mode=False)"
    code += "; import sys; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert click.__name__ in modules
    assert not {"numpy", "numba", "pyarrow", "duckdb", "kafka"} & set(modules)


def test_a_missing_extra_says_how_to_install_it():
    with pytest.raises(InputError, match=r'needs no_such_module.*pip install "\.\[dask\]"'):
        import_extra("no_such_module", "dask")
