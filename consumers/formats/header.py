"""Finds the separator and the header of a delimited file, below any title."""

import csv
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from consumers.formats.format import MAX_LINE_BYTES
from incdbscan.stream import folded

SEPARATORS = ",;\t| "
HEAD_LINES = 200
NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
NOT_A_NAME = re.compile(r"[-+−]?([\d.,]+(e[-+]?\d+)?)?|.*[;\t].*")
SPACED_NUMBERS = re.compile(r"(?=.*\.)\s*[-+\d.e]+([;\t| ]+[-+\d.e]+)+\s*")
COMMENT_MARK = re.compile(r"^# +")  # which NumPy puts before a header

csv.field_size_limit(MAX_LINE_BYTES * HEAD_LINES)


class Header(NamedTuple):
    separator: str
    names: list[str]
    line: "Line"  # the rows follow it
    below: list["Line"]  # the first rows


class Rating(NamedTuple):
    """How much a row, split at one separator, looks like the header. Earlier fields weigh more."""

    wanted_words: int
    cleanly_cut: bool  # not if a cell holds several numbers
    wanted_names: int  # with those such as 0 and 1, which a row of data may hold too
    as_wide_as_the_data: bool
    has_words: bool
    usual_separator: bool
    words: int


class Line(NamedTuple):
    """A row that is not empty. Quoted line breaks make it span from `first` to `last`."""

    cells: list[str]
    first: int
    last: int


def read_head(path: Path) -> list[str]:
    with path.open(encoding="utf-8") as file:
        return list(itertools.islice(iter(lambda: file.readline(MAX_LINE_BYTES), ""), HEAD_LINES))


def find_header(head: list[str], wanted: Sequence[str], separators: str) -> Header:
    """The first row near the top that holds most of the wanted names, and then looks most like a header.

    The user's names tell a header from a title. Without them, it is the row with the most words among
    those as wide as the rows below.
    """
    names = set(map(folded, wanted))
    candidates = [candidate for separator in separators for candidate in _rate(head, separator, names)]
    return max(candidates, key=lambda candidate: candidate[0])[1]


def split_lines(text: Iterable[str], separator: str) -> Iterator[Line]:
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    previous = 0
    for cells in reader:
        if any(cell.strip() for cell in cells):
            yield Line(cells, previous + 1, reader.line_num)
        previous = reader.line_num


def fits(cells: Sequence[str], width: int) -> bool:
    """Empty cells past the last column are harmless."""
    return len(cells) >= width and not any(cells[width:])


def _rate(head: list[str], separator: str, wanted: set[str]) -> Iterator[tuple[Rating, Header]]:
    lines = list(split_lines(map(_without_padding, head) if separator == " " else head, separator))
    if not lines:
        return
    width = statistics.mode(len(line.cells) for line in reversed(lines[-HEAD_LINES // 4 :]))
    last = [line.cells for line in lines[-3:]]
    numeric = [
        at
        for at in range(width)
        if all(len(cells) > at and NUMBER.fullmatch(cells[at].strip()) for cells in last)
    ]
    uncut = width == 1 and any(SPACED_NUMBERS.fullmatch(cells[0]) for cells in last)
    for at, line in enumerate(lines):
        names = _names(line.cells, width, wanted)
        if len(names) == width - 1 and _have_row_names(head, line, lines[at + 1 :], separator):
            names.insert(0, "")
        while len(names) > width and not names[-1]:
            names.pop()
        words = {name for name in map(folded, names) if not NOT_A_NAME.fullmatch(name)}
        named = len(wanted.intersection(map(folded, names)))
        as_wide = len(names) == width or (len(names) > 1 and all(fits(cells, len(names)) for cells in last))
        usual = separator != " " and len(names) > 1
        clean = not uncut and bool(words or not re.search(r"[;\t]", "".join(names)))
        rating = Rating(len(wanted & words), clean, named, as_wide, bool(words), usual, len(words))
        yield rating, Header(separator, names, line, lines[at + 1 :])
        like_data = numeric and len(names) == width and all(NUMBER.fullmatch(names[at]) for at in numeric)
        if like_data or (not wanted and as_wide and all(names) and any(map(NUMBER.fullmatch, names))):
            return  # A row that could be data is no title, so no row below it is the header.


def _without_padding(line: str) -> str:
    return line.strip(" \n") + "\n"


def _names(cells: list[str], width: int, wanted: set[str]) -> list[str]:
    names = [cell.strip() for cell in cells]
    if names[0] == "#" and len(names) == width + 1:
        return names[1:]
    return names if folded(names[0]) in wanted else [COMMENT_MARK.sub("", names[0]), *names[1:]]


def _have_row_names(head: list[str], header: Line, rows: list[Line], separator: str) -> bool:
    """Whether the column without a name is the first: R quotes it, and pandas leaves spaces above it."""
    if separator == " " and head[header.first - 1].startswith("  "):
        return True
    quoted = all(head[line.first - 1].startswith('"') for line in (header, *rows))
    return (
        quoted and len({line.cells[0] for line in rows}) == len(rows) and any(line.cells[-1] for line in rows)
    )
