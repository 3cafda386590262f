"""The same raw events give the same records through a file, a topic, `process` and `process_one`."""

import json
import random
import tomllib
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from incdbscan import Stream
from tests.cli.calling import call, records_of
from tests.kafka.helpers import ON_BROKER, job_for, publish, read_json, run_to_end

pytestmark = ON_BROKER
START = datetime(2020, 3, 14, 15, 9, tzinfo=UTC)
PARIS = ZoneInfo("Europe/Paris")

# Each spelling is a function from the plain value to JSON text.
NUMBERS = [repr, "{:e}".format, '"{}"'.format, '" {} "'.format, lambda x: f'"{x:.2f}"'.replace(".", ",")]
NUMBERS += [lambda x: f'"{x}"'.replace("-", "−")]
PLAIN_TIMES = [
    *(
        f'"{{:{pattern}}}"'.format
        for pattern in ("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S UTC", "%Y%m%dT%H%M%S")
    ),
    *(
        f'"{{:{pattern}}}"'.format
        for pattern in ("%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y %H:%M:%S")
    ),
    lambda time: f'"{time.astimezone(PARIS).isoformat()}"',
    lambda time: f'"{time.astimezone(PARIS):%Y-%m-%d %H:%M:%S} Europe/Paris"',
]
EPOCH_TIMES = [  # a file has one unit
    [
        lambda time: str(int(time.timestamp())),
        lambda time: str(time.timestamp()),
        lambda time: f'"{time.timestamp():.0f}"',
    ],
    [lambda time: str(int(time.timestamp()) * 10**3)],
    [lambda time: str(int(time.timestamp()) * 10**9)],
]
TIMES = {
    None: PLAIN_TIMES,
    "%Y%m%d%H%M%S": ["{:%Y%m%d%H%M%S}".format, '"{:%Y%m%d%H%M%S}"'.format, PLAIN_TIMES[0]],
    "%-d/%-m/%y %T.%g %Z": [lambda time: f'"14/3/20 {time.astimezone(PARIS):%H:%M:%S}.000 Europe/Paris"'],
    "%d/%m/%Y %H:%M:%S%z": ['"{:%d/%m/%Y %H:%M:%S}Z"'.format, '"{:%d/%m/%Y %H:%M:%S%z}"'.format],
}
DELETES = ['"op": "delete"', '"Op": "delete"', '"op": " delete "', '"OP": "DELETE"']
HARMLESS = [
    '"op": "insert"',
    '"op": null',
    '"op": 1',
    '"note": NaN',
    '"note": 1e999',
    '"note": {"x": [true]}',
]
FAULTS = [
    '"x": true',
    '"x": "n/a"',
    '"x": null',
    '"x": NaN',
    '"id": ""',
    '"id": [1]',
    '"id": NaN',
    '"t": "soon"',
]


def history(seed, time_format):
    """Awkward lines of JSON, and the plain events that the good ones among them mean."""
    rng, lines, plain = random.Random(seed), [], []
    times = TIMES[time_format] if time_format else PLAIN_TIMES + EPOCH_TIMES[seed]
    for number in range(400):
        event = {"id": rng.choice([7, "007", "é", 1.5, True, *range(20, 40)]), "site": rng.choice([1, "b"])}
        event |= {
            "x": rng.randrange(-8, 8) / 4,
            "at": {"y": rng.randrange(4) / 4},
            "v": [rng.randrange(2), 0.5],
        }
        event["t"] = START + timedelta(seconds=number)
        y, deletes, faulty = rng.choice(NUMBERS)(event["at"]["y"]), rng.random() < 0.15, rng.random() < 0.05
        members = [
            f'"{rng.choice([name, name.upper(), f" {name}"])}": {json.dumps(event[name])}'
            for name in ("id", "site", "v")
        ]
        members += [
            f'"{rng.choice("xX")}": {rng.choice(NUMBERS)(event["x"])}',
            f'"t": {rng.choice(times)(event["t"])}',
        ]
        members += [rng.choice([f'"at": {{"y": {y}}}', f'"at.y": {y}', f'"AT": {{"Y": {y}}}'])]
        members += [rng.choice(DELETES if deletes and not faulty else HARMLESS)]
        rng.shuffle(members)
        members = ['"t": "an earlier value of a repeated name"'] * (rng.random() < 0.1) + members
        lines.append("{" + ", ".join(members + [rng.choice(FAULTS)] * faulty) + "}")
        if not faulty:
            plain.append(event | ({"op": "delete"} if deletes else {}))
    return lines, plain


@pytest.mark.parametrize(("seed", "time_format"), list(enumerate([None, None, *TIMES])))
def test_every_way_in_reads_awkward_events_as_the_plain_ones(
    one_client, broker, topic, tmp_path, seed, time_format
):
    settings = {
        "features": "x,at.y,v",
        "eps": 0.6,
        "min_samples": 3,
        "id": "id",
        "key": "site",
        "time": "t",
        "window": "1m",
    }
    lines, plain = history(seed, time_format)
    expected = list(Stream(**settings).process(plain))
    assert {record["type"] for record in expected} == {"point", "cluster", "alert"}

    settings |= {"time_format": time_format} if time_format else {}
    events = list(map(json.loads, lines))
    assert list(Stream(**settings).process(events)) == expected
    stream = Stream(**settings)
    assert [record for event in events for record in stream.process_one(event)] == expected

    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    (path := tmp_path / "events.jsonl").write_text("\n".join(lines), encoding="utf-8")
    assert records_of(call("replay", path, *options, "--skip-bad-rows")) == expected

    publish(one_client, topic, [line.encode() for line in lines])
    assert records_of(call("replay", "--topic", topic, "--bootstrap-servers", broker, *options)) == expected
    run_to_end(one_client, job := job_for(topic, stream.settings))
    assert read_json(one_client, job.output) == expected


@pytest.mark.parametrize(
    ("row", "setting"),
    [
        (lambda n, x: {"t": f"{n % 28 + 1:02}/{n // 28 + 1:02}/2020", "x": x}, 'time_format = "day-first"'),
        (lambda n, x: {"t": n, "x": f"{x:.{3 - n % 2}f}".replace(".", ",")}, 'decimal = ["comma"]'),
    ],
    ids=["dates", "numbers"],
)
@pytest.mark.parametrize("command", ["tune", "backtest"])
def test_a_format_that_other_rows_settle_goes_into_the_config(tmp_path, command, row, setting):
    rng, path, config = random.Random(0), tmp_path / "events.jsonl", tmp_path / "config.toml"
    events = [row(n, rng.uniform(1, 2) + 9 * (n % 25 == 24)) | {"odd": n % 25 == 24} for n in range(200)]
    path.write_text("\n".join(map(json.dumps, events)))
    options = ["--features=x", "--time=t", "--eps=0.2", "--warm-up=20"]
    if command == "tune":
        config.write_text(call("tune", path, *options).stdout)
    else:
        call("backtest", path, *options, "--truth=odd", "--write-config", config)
    assert tomllib.loads(setting).items() <= tomllib.loads(config.read_text()).items()
    assert Stream(features="x", time="t", eps=0.2).process(events).refused
    assert list(Stream.from_config(config).process(events)) == records_of(
        call("replay", path, *options, "--config", config)
    )
