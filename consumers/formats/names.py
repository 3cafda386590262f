"""Finds the column that a user means."""

import difflib
import functools
import unicodedata
from collections.abc import Sequence

from consumers.errors import InputError

MAX_LISTED = 12
MAX_SHOWN_LENGTH = 40


@functools.lru_cache(maxsize=1 << 14)
def folded(name: str) -> str:
    """Names that differ only in case, spacing or the encoding of accents fold to the same text."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def matches(name: str, columns: Sequence[str]) -> list[int]:
    """The columns spelt exactly so or, if there are none, those that fold to the same text."""
    exact = [index for index, column in enumerate(columns) if column == name]
    return exact or [index for index, column in enumerate(columns) if folded(column) == folded(name)]


def column_index(name: str, columns: Sequence[str], file: str) -> int:
    found = matches(name, columns)
    if len(found) > 1:
        raise InputError(f"{file} has {len(found)} columns named {name!r}; rename all but one")
    if not found:
        raise InputError(f"{file} has no column {name!r}; {_advice(name, columns)}")
    return found[0]


def shown(text: str) -> str:
    """A file's text as a message quotes it: short, and with no control characters."""
    return repr(text if len(text) <= MAX_SHOWN_LENGTH else text[:MAX_SHOWN_LENGTH] + "...")


def _advice(name: str, columns: Sequence[str]) -> str:
    spelling = {folded(column): column for column in columns if column}
    wanted = folded(name)
    nearest = difflib.get_close_matches(wanted, spelling)
    if min(map(len, [wanted, *nearest])) > 1:
        nearest += [other for other in spelling if wanted in other or (len(other) > 2 and other in wanted)]
    if nearest:
        return (
            f"did you mean {' or '.join(shown(spelling[near]) for near in list(dict.fromkeys(nearest))[:3])}?"
        )
    listed = ", ".join(map(shown, list(spelling.values())[:MAX_LISTED]))
    more = len(spelling) - MAX_LISTED
    return f"its columns are {listed or 'unnamed'}" + (f" and {more:,} more" if more > 0 else "")
