"""Archives, folders, and text as other programs save it."""

import bz2
import gzip
import io
import json
import lzma
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from consumers.event_file import open_events
from consumers.formats import staging
from consumers.formats.source import Source
from consumers.kafka.from_file import file_messages
from incdbscan import InputError
from incdbscan.stream import Fields
from tests.cli.calling import call, records_of
from tests.formats.reading import read, write

CSV, POINTS = b"x,y\n1.5,2\n3,4\n", [[1.5, 2], [3, 4]]
NUMBERED = Fields(("0", "1"))


def zipped(content, *others):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("folder/in.csv", "__MACOSX/folder/._in.csv", *others):
            archive.writestr(name, content)
    return sink.getvalue()


PACKERS = {
    "zip": zipped,
    "gzip": gzip.compress,
    "Zstandard": lambda content: pa.compress(content, "zstd", asbytes=True),
    "xz": lzma.compress,
    "bzip2": bz2.compress,
}


@pytest.mark.parametrize("packing", PACKERS)
def test_a_packed_file_is_read_unless_it_is_cut_or_a_bomb(tmp_path, monkeypatch, packing):
    pack = PACKERS[packing]
    assert read(write(tmp_path, pack(CSV))).points.tolist() == POINTS
    with pytest.raises(InputError, match=f"damaged or cut {packing}"):
        read(write(tmp_path, pack(CSV)[:-6]))
    monkeypatch.setattr(staging, "ALWAYS_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="over 200 times its size"):
        read(write(tmp_path, pack(CSV + b"1,2\n" * 200_000)))


@pytest.mark.parametrize(
    "content",
    [
        '"when","x","y"\n"1","a",1.5,2\n"2","b",3,4\n',
        '"x" "y"\n"Mazda RX4" 1.5 2\n"Datsun" 3 4\n',
        "# made by hand\n# x,y\n1.5e+00,2.0e+00\n3.0e+00,4.0e+00\n",
        "# x y\n1.5e+00 2.0e+00\n3.0e+00 4.0e+00\n",
        " id    x  y\n p0  1.5  2 \n p1    3  4\n",
        "     x  y\n0  1.5  2\n1  3.0  4\n",
        "x gap y\n1.5  2\n3 0 4\n",
        "<DATE>,x,y\n1,1.5,2\n2,3,4\n",
    ],
    ids=[
        "write.csv",
        "write.table",
        "savetxt",
        "savetxt with spaces",
        "aligned",
        "to_string",
        "to_csv",
        "no XML",
    ],
)
def test_tables_are_read_as_r_numpy_and_pandas_mean_them(tmp_path, content):
    assert read(write(tmp_path, content)).points.tolist() == POINTS


def test_a_header_that_is_short_for_another_reason_shifts_no_column(tmp_path):
    with pytest.raises(InputError, match="more cells than the header"):
        read(write(tmp_path, "x,y\n1,5,2\n3,5,4\n"))


@pytest.mark.parametrize(
    "content", ["1.5,2,2021-01-01\n3,4,2021-01-02\n", "1,5;2\n3,0;4\n", "Title\n1.5 2\n3 4\n5 6\n"]
)
def test_a_file_with_no_header_has_numbered_columns(tmp_path, content):
    assert read(write(tmp_path, content), NUMBERED).points[:2].tolist() == POINTS


@pytest.mark.parametrize("content", ["1,0\n3,4\n", "7,8,a\n3,4,b\n"])
def test_a_first_row_that_could_be_a_header_needs_the_option(tmp_path, content):
    with pytest.raises(InputError, match="--no-header"):
        read(write(tmp_path, content), NUMBERED)
    assert len(read(write(tmp_path, content), NUMBERED, no_header=True)) == 2


@pytest.mark.parametrize("key", ["site", "Straße"])
def test_another_encoding_needs_the_option(tmp_path, key):
    path = write(tmp_path, f"{key},x\nZürich,1\n".encode("cp1252"))
    options = ("replay", path, "--features", "x", "--eps", 1, "--key", key)
    assert "--encoding" in call(*options, status=2).stderr
    assert "not an encoding" in call(*options, "--encoding", "base64", status=2).stderr
    assert records_of(call(*options, "--encoding", "windows-1252"))[0]["key"] == "Zürich"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("% Iris\n\n@RELATION iris\n@ATTRIBUTE x REAL\n@DATA\n1\n", "an ARFF file"),
        (gzip.compress(b"RDX3\nX\n\0\0\0\3", mtime=0), "R data"),
        (lzma.compress(b"X\n\0\0\0\3"), "R data"),
        ('<?xml version="1.0"?>\n<kml><x>1</x></kml>', "XML other than GPX"),
        ("<rows>\n<row/></rows>", "XML other than GPX"),
        ("<!DOCTYPE html><html>", "an HTML page"),
        (zipped(CSV, "more.csv"), "holds 2 files"),
    ],
    ids=map(str, range(7)),
)
def test_another_format_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path, content))


@pytest.fixture
def folder(tmp_path):
    """Partitions as in Hive, in three formats whose columns differ in order."""
    north, south = (tmp_path / "data" / f"site={site}" for site in ("north", "s%2Fouth"))
    north.mkdir(parents=True), south.mkdir()
    write(north, "x,t\n1,30\n", "part-2.csv"), write(north, '{"t": 20, "x": 2}', "part-10.jsonl")
    pq.write_table(pa.table({"t": [10], "x": [3]}), south / "part-0.parquet")
    write(south, "", "_SUCCESS"), write(south, "\0", ".part-0.crc")
    return north.parent


@pytest.mark.parametrize("pattern", ["", "*", "**/part-*"])
def test_a_folder_or_a_pattern_is_one_history(folder, pattern):
    events = read(folder / pattern, Fields(("x",), key="site"))
    assert events.points[:, 0].tolist() == [1, 2, 3]
    assert events.keys.to_arrow().to_pylist() == ["north", "north", "s/outh"]
    assert read(folder / pattern, Fields(("x",), time="t")).points[:, 0].tolist() == [3, 2, 1]


def test_partitions_are_published(folder):
    with open_events(Source(str(folder))) as file:
        sent = [json.loads(value) for batch in file_messages(file, Fields()) for value in batch.values]
    assert [(row["x"], row["site"]) for row in sent] == [(1, "north"), (2, "north"), (3, "s/outh")]


def test_a_fault_names_its_own_file_and_no_output_replaces_one(tmp_path):
    first, second = write(tmp_path, CSV, "a.csv"), write(tmp_path, "y,x\n1,2\n3,n/a\n", "b.csv")
    options = ("--features", "x,y", "--eps", 1)
    assert f"line 3 of {second}" in call("replay", first, second, *options, status=2).stderr
    assert "Events:   3" in call("replay", first, second, first, *options, "--skip-bad-rows").stderr
    assert "named twice" in call("replay", tmp_path, *options, "--final", second, status=2).stderr
    assert "does not exist" in call("replay", tmp_path / "*.tsv", *options, status=2).stderr
    second.write_text("x\n1\n")
    assert f"{second} has no column 'y'" in call("replay", first, second, *options, status=2).stderr
