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
NOT_A_NAME = re.compile(r"[-+−]?[\d.,]*(e[-+]?\d+)?|.*[;\t].*")

csv.field_size_limit(MAX_LINE_BYTES * HEAD_LINES)


class Header(NamedTuple):
    separator: str
    names: list[str]
    last_line: int  # counted from 1; the rows follow it
    sample: list[str]  # the cells of the first rows


class Rating(NamedTuple):
    """How much a row, split at one separator, looks like the header. Earlier fields weigh more."""

    wanted_names: int
    as_wide_as_the_data: bool
    has_words: bool
    usual_separator: bool
    words: int


class Line(NamedTuple):
    """A row that is not empty. Quoted line breaks make it span from `first` to `last`."""

    cells: list[str]
    first: int
    last: int


def find_header(path: Path, wanted: Sequence[str]) -> Header:
    """The first row near the top that holds most of the wanted names, and then looks most like a header.

    The user's names tell a header from a title. Without them, it is the row with the most words among
    those as wide as the rows below.
    """
    with path.open(encoding="utf-8") as file:
        head = list(itertools.islice(iter(lambda: file.readline(MAX_LINE_BYTES), ""), HEAD_LINES))
    names = set(map(folded, wanted))
    candidates = [candidate for separator in SEPARATORS for candidate in _rate(head, separator, names)]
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
    lines = list(split_lines(head, separator))
    if not lines:
        return
    width = statistics.mode(len(line.cells) for line in reversed(lines[-HEAD_LINES // 4 :]))
    last = [line.cells for line in lines[-3:]]
    numeric = [
        at
        for at in range(width)
        if all(len(cells) > at and NUMBER.fullmatch(cells[at].strip()) for cells in last)
    ]
    sample = [cell for line in lines for cell in line.cells]
    for line in lines:
        names = [cell.strip() for cell in line.cells]
        while len(names) > width and not names[-1]:
            names.pop()
        words = {name for name in map(folded, names) if not NOT_A_NAME.fullmatch(name)}
        named = len(wanted.intersection(map(folded, names)))
        as_wide = len(names) == width or (len(names) > 1 and all(fits(cells, len(names)) for cells in last))
        usual = separator != " " and len(names) > 1
        yield (
            Rating(named, as_wide, bool(words), usual, len(words)),
            Header(separator, names, line.last, sample),
        )
        like_data = numeric and len(names) == width and all(NUMBER.fullmatch(names[at]) for at in numeric)
        if like_data or (not wanted and as_wide and all(names) and any(map(NUMBER.fullmatch, names))):
            return  # A row that could be data is no title, so no row below it is the header.
