import math
from datetime import timedelta

import pytest

from incdbscan import InputError
from incdbscan.stream import Settings, Stream
from incdbscan.stream.spans import format_span, parse_span


@pytest.mark.parametrize(
    ("text", "span", "shortest"),
    [
        ("100_000", 100_000, "100000"),
        ("90s", timedelta(seconds=90), "90s"),
        (" 1.5 h", timedelta(minutes=90), "90m"),
        ("168h", timedelta(days=7), "7d"),
        ("0.25s", timedelta(milliseconds=250), "250ms"),
    ],
)
def test_spans(text, span, shortest):
    assert parse_span(text) == span
    assert format_span(span) == shortest


@pytest.mark.parametrize("text", ["", "-5", "1.5", "7 days", "1M", "9" * 30, "9" * 30 + "d"])
def test_a_bad_span_is_refused(text):
    with pytest.raises(InputError, match=repr(text)):
        parse_span(text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eps": 0}, "`eps`"),
        ({"eps": math.nan}, "`eps`"),
        ({"min_samples": 0}, "`min_samples`"),
        ({"metric": "taxi"}, "one of .*manhattan"),
        ({"metric": "minkowski"}, "needs `p`"),
        ({"p": 3}, "minkowski only"),
        ({"window": 0}, "`window`"),
        ({"features": ("x", "x")}, "twice"),
        ({"features": ("x", "y", "z"), "metric": "geo"}, "latitude, then longitude"),
        ({"metric": "geo", "scale": "standard"}, "neither `scale`"),
        ({"scale": (1.0,)}, "each of the 2 features"),
        ({"scale": (1.0, 0.0)}, "positive"),
        ({"min_sample": 3}, "unknown setting 'min_sample'; did you mean 'min_samples'"),
        ({"min_samples": 2.5}, "`min_samples`: 2.5 is not a valid integer"),
        ({"eps": "2km"}, "needs `metric` geo"),
        ({"window": -timedelta(hours=1)}, "`window`"),
        ({"time_format": "%Q"}, "neither a pattern"),
        ({"decimal": "dot"}, "`decimal`"),
        ({"baseline": "no such file"}, "`baseline`: cannot read"),
        ({"lags": 0}, "`lags`"),
        ({"emit": ("point",)}, "not 'point'"),
    ],
)
def test_wrong_settings_are_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        Stream(**{"features": ("x", "y"), "eps": 1.0} | options)


def test_keywords_and_a_config_file_take_the_same_values(tmp_path):
    (path := tmp_path / "stream.toml").write_text(
        'features = ["lat", "lon"]\nmetric = "geo"\neps = "0.2km"\nwindow = "15m"\ntime = "t"\n'
        'emit = "none"\ngroup = "for run"\n[kafka]\nacks = 1'
    )
    expected = Settings(("lat", "lon"), 200, metric="geo", window=timedelta(minutes=15), time="t", emit=())
    given = {"features": "lat, lon", "metric": "geo", "eps": 200, "time": "t", "emit": [], "id": None}
    assert (
        Stream.from_config(path).settings
        == Stream(**given, window=timedelta(minutes=15)).settings
        == expected
    )
    assert Stream.from_config(path, window=10).settings.window == 10
    path.write_text("windwo = 3")
    with pytest.raises(InputError, match="did you mean 'window'"):
        Stream.from_config(path)
