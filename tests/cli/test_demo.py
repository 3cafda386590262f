from tests.cli.calling import call


def test_the_demo_tells_of_every_kind_of_change():
    story = call("demo").stdout
    assert all(change in story for change in ("is born", "merges into", "splits from", "dies"))


def test_the_demo_is_a_replay_of_the_files_that_it_writes(tmp_path):
    events, config, records = (tmp_path / name for name in ("events.csv", "demo.toml", "records.jsonl"))
    call("demo", "--write-events", events, "--write-config", config)
    call("demo", "--out", records)
    assert call("replay", events, "--config", config).stdout_bytes == records.read_bytes()
