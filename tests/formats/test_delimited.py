import csv
import gzip
import io
import random

import pytest

from consumers.event_file import open_events
from consumers.formats.source import Source
from incdbscan import InputError
from incdbscan.stream import Fields
from tests.formats.reading import XY, numeric_columns, read, write

POINTS = [[1.5, 2000.25], [-3.0, 4.0]]
ORDINARY = {
    "plain": "x,y\n1.5,2000.25\n-3,4\n",
    "tabs": "x\ty\n1.5\t2000.25\n-3\t4",
    "bars": "x|y\n1.5|2000.25\n-3|4",
    "spaces": "x y\n1.5 2000.25\n-3 4",
    "decimal commas in every cell": "x;y\n1,5;2000,25\n-3,0;4,0\n",
    "quoted decimal commas": 'x,y\n"1,5","2000,25"\n-3,4\n',
    "thousands commas": 'x,y\n1.5,"2,000.25"\n−3,4\n',
    "thousands points": "x;y\n1,5;2.000,25\n-3;4\n",
    "thousands spaces": "x;y\n1,5;2\N{NO-BREAK SPACE}000,25\n-3;4\n",
    "a spelling for each column": "x;y\n1.5;2000,25\n-3;4\n",
    "byte order mark": "\ufeffx,y\r\n1.5,2000.25\r\n-3,4\r\n",
    "mixed line ends": "x,y\r1.5,2000.25\r\n-3,4\n",
    "case and spaces": " X , y \n 1.5 , 2000.25\n-3, 4\n",
    "padded title": "Readings,,\n,,\nx,y,note\n1.5,2000.25,a\n-3,4,b\n,,\n",
    "title with a quote": 'The 5" probe\nsep=;\nx;y\n1.5;2000.25\n-3;4\n',
    "empty rows": "\nx,y\n\n1.5,2000.25\n  \n , \n-3,4\n\n",
    "a last row with too many commas": "x,y\n1.5,2000.25\n-3,4,,,\n",
    "a separator after the header alone": "x,y,\n1.5,2000.25\n-3,4\n",
    "a separator after the rows alone": "x,y\n1.5,2000.25,\n-3,4,\n",
    "an unnamed index": ",x,y\n0,1.5,2000.25\n1,-3,4\n",
    "utf-16": "x\ty\r\n1.5\t2000.25\r\n-3\t4\r\n".encode("utf-16"),
    "windows-1252 in another column": "x,y,town\n1.5,2000.25,Zürich\n-3,4,Köln\n".encode("cp1252"),
    "a NUL in another column": "x,y,note\n1.5,2000.25,a\0b\n-3,4,c\n",
    "gzip": gzip.compress(b"x,y\n1.5,2000.25\n") + gzip.compress(b"-3,4\n"),
}


@pytest.mark.parametrize("form", ORDINARY)
def test_an_ordinary_file_reads_as_a_clean_one(tmp_path, form):
    with open_events(Source(str(write(tmp_path, ORDINARY[form])))) as table:
        assert next(table.events(XY)).points.tolist() == POINTS
        assert [name.lower() for name in numeric_columns(table)] == ["x", "y"]


def test_nothing_is_guessed_from_the_first_rows(tmp_path):
    rows = "".join(f"{row},{row},1\n" for row in range(30_000))
    late = ["007", "1.1", "1.10", "NA", "9007199254740993123"]
    path = write(tmp_path, "id,x,y\n" + rows + "".join(f"{name},2.6,1\n" for name in late))
    events = read(path, Fields(("x", "y"), id="id"))
    assert events.ids.to_arrow()[-5:].to_pylist() == late
    assert events.points[-1, 0] == 2.6


def test_line_breaks_within_quotes_make_no_rows_in_a_large_file(tmp_path):
    rows = "".join(f'{row},"a\n1,2\nb"\n' if row != 1000 else "1000,c\n" for row in range(2_000_000))
    events = read(write(tmp_path, "x,note\n" + rows), Fields(("x",)))
    assert events.points[:, 0].tolist() == list(range(2_000_000))


@pytest.mark.parametrize("rows", [0, 1, 200_000])
def test_an_open_quote_is_never_skipped(tmp_path, rows):
    path = write(tmp_path, 'x,y,note\n1,2,a\n1,2,"open\n' + "1,2,some text\n" * rows)
    with pytest.raises(InputError, match=r"line 3 .* a quote is not closed"):
        read(path, skip_bad_rows=True)


def test_a_single_column_with_decimal_commas(tmp_path):
    assert read(write(tmp_path, "x\n1,5\n2,25\n"), Fields(("x",))).points.tolist() == [[1.5], [2.25]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2\n\n3,n/a\n", r"line 4 of .*events.csv: the feature 'y' is 'n/a', not a finite number"),
        ("Title\n\nx,y\n1,2\n,2\n", r"line 5 .* 'x' is missing"),
        ('x,y,z\n1,2,"a\nb"\nNaN,2,c\n', r"line 4 .* 'NaN', not a finite number"),
        ('x,y,z\n1,2,"a\nb"\n\n1,2,3,4\n', r"line 5 .* more cells than the header's 3"),
        ("x,y,z\n1,2,3\n1,2.3", r"line 3 .* fewer cells"),
        ('x,y\n1,2\n"1,234",2\n', r"line 3 .* '1,234', which may have a decimal or a thousands comma"),
        ("x;y\n1.5;2\n2.5;2\n3,5,5;2\n", r"line 4 .* '3,5,5', not"),
        ("name,x,y\na,1,2\nTotal,1,2\n,,\n", r"line 3 .* row of totals"),
    ],
)
def test_a_bad_row_stops_the_run_or_is_counted(tmp_path, content, message):
    path = write(tmp_path, content)
    with pytest.raises(InputError, match=message + ".*--skip-bad-rows"):
        read(path)
    with open_events(Source(str(path), skip_bad_rows=True)) as table:
        assert sum(map(len, table.events(XY))) == table.rows > 0
        assert table.skipped == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "has no rows"),
        ("x,y\na,b\n", "no row can be used"),
        ('x,y,z\n1,2,5"\n1,2, "open ""a""', "line 3 .* a quote is not closed"),
        ("x,y,y\n1,2,3\n", "2 columns named 'y'"),
        ("1.5,2\n3,4\n", "has no header"),
        ("a,b\n1,2\n", "no column 'x'; its columns are 'a', 'b'"),
        (gzip.compress(b"x,y\n" + b"1,2\n" * 1000, mtime=0)[:-9], "damaged or cut gzip"),
        (b"PK\x03\x04rest", "damaged or cut zip"),
        (b"PAR1 and no more", "cannot read"),
        (b"\x7fELF\0\0", "is not CSV"),
    ],
)
def test_an_unusable_file_is_refused_even_when_skipping(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path, content), skip_bad_rows=True)


def test_an_unknown_column_gets_the_nearest_names(tmp_path):
    path = write(tmp_path, "Quakes,,\nlatitude,longitude,depth\n1,2,3\n")
    for name in ("lattitude", "lat"):
        with pytest.raises(InputError, match="did you mean 'latitude'"):
            read(path, Fields((name,)))


def test_a_wordy_row_is_not_taken_for_the_header(tmp_path):
    with open_events(Source(str(write(tmp_path, "town,2019,2020\na,1,2\nb,3,n/a\n")))) as table:
        assert numeric_columns(table) == ["2019"]


def test_ids_in_another_encoding_are_not_merged(tmp_path):
    path = write(tmp_path, "id,x\nbär,1\nbör,2\n".encode("cp1252"))
    with pytest.raises(InputError, match=r"line 2 .* not UTF-8 text"):
        read(path, Fields(("x",), id="id"))


def test_names_with_quotes_stay_names(tmp_path):
    name = "x'); DROP TABLE cells; --"
    assert read(write(tmp_path, f'"{name}",y\n1,2\n'), Fields((name,))).points.tolist() == [[1]]


@pytest.mark.parametrize("seed", range(8))
def test_what_the_csv_module_writes_reads_back_with_its_lines(tmp_path, seed):
    rng = random.Random(seed)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=rng.choice(",;\t"), lineterminator="\n")
    writer.writerow(["id", "x"])
    rows, lines = [], []
    for _ in range(300):
        text.write("\n" * (rng.random() < 0.1))
        lines.append(text.getvalue().count("\n") + 1)
        rows.append(["<" + "".join(rng.choices('ab,;\t" \n\\é', k=4)) + ">", rng.gauss(0, 1e3)])
        writer.writerow(rows[-1])
    with open_events(Source(str(write(tmp_path, text.getvalue())))) as table:
        events = next(table.events(Fields(("x",), id="id")))
        assert [*map(list, zip(events.ids.to_arrow().to_pylist(), events.points[:, 0], strict=True))] == rows
        assert [int(table.place(row).split()[1]) for row in events.positions[::30]] == lines[::30]
