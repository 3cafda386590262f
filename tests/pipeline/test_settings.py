import math
from datetime import timedelta

import pytest

from consumers.errors import InputError
from consumers.pipeline import Settings, format_span, parse_span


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
        ({"eps": 0}, "--eps"),
        ({"eps": math.nan}, "--eps"),
        ({"min_samples": 0}, "--min-samples"),
        ({"metric": "taxi"}, "one of .*manhattan"),
        ({"metric": "minkowski"}, "needs --p"),
        ({"p": 3}, "minkowski only"),
        ({"window": 0}, "--window"),
        ({"features": ("x", "x")}, "twice"),
        ({"features": ("x",), "metric": "geo"}, "latitude, then longitude"),
        ({"metric": "geo", "scale": "standard"}, "neither --scale"),
        ({"scale": (1.0,)}, "each of the 2 features"),
        ({"scale": (1.0, 0.0)}, "positive"),
        ({"lags": 0}, "--lags"),
        ({"emit": ("point",)}, "not 'point'"),
    ],
)
def test_wrong_settings_are_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        Settings(**{"features": ("x", "y"), "eps": 1.0} | options)
