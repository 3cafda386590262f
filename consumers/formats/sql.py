"""DuckDB, set up to work offline, in UTC and within bounded memory."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from consumers.errors import RunError
from incdbscan import InputError

Database = duckdb.DuckDBPyConnection

MEMORY_SHARE = 0.3  # of what DuckDB would take by itself; the rest is left to the clustering
MAX_MEMORY_BYTES = 4_000_000_000
MAX_THREADS = 4  # each one buffers a row group, which is large when rows are wide


def connect(scratch: Path) -> Database:
    """A database that spills into `scratch` whatever does not fit in its share of memory."""
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": str(scratch)})
    memory, threads = first_row(
        database, "SELECT parse_formatted_bytes(current_setting('memory_limit')), current_setting('threads')"
    )
    database.execute(f"""
        SET TimeZone = 'UTC';
        SET Calendar = 'gregorian';
        SET enable_progress_bar = false;
        SET disabled_optimizers = 'common_subexpressions';  -- it takes 30 s on 1,500 columns
        SET memory_limit = '{min(int(memory * MEMORY_SHARE), MAX_MEMORY_BYTES)}B';
        SET threads = {min(threads, MAX_THREADS)}""")
    return database


def first_row(database: Database, query: str) -> tuple[Any, ...]:
    """The result of a query that gives one row, or nothing if it gives none."""
    return next(iter(database.execute(query).fetchall()), ())


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    """DuckDB takes every path for a pattern, so `data[1].parquet` would read `data1.parquet`."""
    return literal(glob.escape(str(path)))


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn a library's pages of advice into one line about the file."""
    try:
        yield
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        cause = str(error).splitlines()[0]
        if isinstance(error, duckdb.OutOfMemoryException) or "No space left" in cause:
            raise RunError(f"no room to read {name} (TMPDIR sets the scratch folder): {cause}") from error
        raise InputError(f"cannot read {name}: {cause}") from error
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # how DuckDB reports Ctrl-C
            raise KeyboardInterrupt from None
        raise
