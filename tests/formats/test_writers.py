import csv
import gzip
import json
import os
import stat

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from consumers.formats.writers import check_writable, replacing, table_format, write_table
from incdbscan import InputError

ROWS = [{"id": "007", "label": -1}, {"id": 'a,"b"\n\té', "label": 2}, {"id": "-5", "label": None}]
TABLE = pa.Table.from_pylist(ROWS)


def csv_rows(path, separator=","):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=separator))


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("OUT.TSV", "\t")])
def test_delimited_output_reads_back(tmp_path, name, separator):
    write_table(tmp_path / name, TABLE)
    expected = [["id", "label"], ["007", "-1"], ['a,"b"\n\té', "2"], ["-5", ""]]
    assert csv_rows(tmp_path / name, separator) == expected


def test_parquet_and_gzipped_json_lines_read_back(tmp_path):
    write_table(tmp_path / "out.parquet", TABLE)
    write_table(tmp_path / "out.jsonl.gz", TABLE)
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == ROWS
    assert (
        list(map(json.loads, gzip.decompress((tmp_path / "out.jsonl.gz").read_bytes()).splitlines())) == ROWS
    )


@pytest.mark.parametrize("encode", [pa.array, lambda cells: pa.array(cells).dictionary_encode()])
def test_a_csv_cell_cannot_become_a_formula(tmp_path, encode):
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1", "-1\n=2"]
    write_table(tmp_path / "out.csv", pa.table({"=name": encode(cells)}))
    assert csv_rows(tmp_path / "out.csv") == [["'" + cell] for cell in ["=name", *cells]]


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_a_replaced_file_keeps_its_link_and_permissions(tmp_path):
    (path := tmp_path / "private.csv").touch(mode=0o600)
    (link := tmp_path / "link.csv").symlink_to(path)
    write_table(link, TABLE)
    assert link.is_symlink() and csv_rows(path)[0] == ["id", "label"]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_table(pipe, TABLE)
        assert list(map(json.loads, reader)) == ROWS
    assert pipe.is_fifo()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("out.xlsx", "cannot tell the format"),
        ("missing/out.csv", "no folder"),
    ],
)
def test_a_hopeless_output_is_refused_before_the_work(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        table_format(tmp_path / name)
        check_writable(tmp_path / name)
