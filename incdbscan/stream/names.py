"""Finds the column or field that a user means."""

import difflib
import functools
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from incdbscan.errors import InputError

MAX_LISTED = 12
MAX_SHOWN_LENGTH = 40
MAX_CACHED_LENGTH = 200


def folded(name: object) -> str:
    """Names that differ only in case, spacing or the encoding of accents fold to the same text."""
    name = str(name)
    return (_fold if len(name) <= MAX_CACHED_LENGTH else _fold.__wrapped__)(name)


@functools.lru_cache(maxsize=1 << 14)
def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def nestings(name: str) -> Iterator[tuple[str, str]]:
    """The ways to read a dotted name as a field inside another."""
    return ((name[:at], name[at + 1 :]) for at, letter in enumerate(name) if letter == ".")


def parts_of(name: str) -> list[str]:
    """The fields that a name such as `Date,Time` joins. Empty for any other name."""
    return [part.strip() for part in name.split(",")] if "," in name else []


def element_index(name: str) -> int | None:
    return int(name) if name.isascii() and name.isdecimal() and len(name) < 10 else None


class NameIndex:
    """The names of the columns of `owner`, which messages refer to."""

    def __init__(self, names: Sequence[object], owner: str = "the table") -> None:
        self._names, self._owner = list(map(str, names)), owner
        self._by_fold: dict[str, list[int]] = {}
        for index, name in enumerate(self._names):
            self._by_fold.setdefault(folded(name), []).append(index)

    def alike(self, name: str) -> list[int]:
        return self._by_fold.get(folded(name), [])

    def find(self, name: str) -> int | None:
        """The column spelt exactly so or, if there is none, the one that folds to the same text."""
        found = [index for index in self.alike(name) if self._names[index] == name] or self.alike(name)
        if len(found) > 1:
            raise InputError(f"{self._owner} has {len(found)} columns named {name!r}; rename all but one")
        return found[0] if found else None

    def needed_for(self, names: Iterable[str]) -> list[int]:
        """The columns that the names may mean, or lie inside."""
        outer = (part for name in names for part in (name, *(outer for outer, _ in nestings(name))))
        return sorted({index for name in outer for index in self.alike(name)})

    def missing(self, name: str) -> InputError:
        return InputError(f"{self._owner} has no column {name!r}; {self._advice(folded(name))}")

    def _advice(self, wanted: str) -> str:
        spelling = {fold: shown(self._names[indices[0]]) for fold, indices in self._by_fold.items() if fold}
        nearest = difflib.get_close_matches(wanted, spelling)
        if min(map(len, [wanted, *nearest])) > 1:
            nearest += [
                other for other in spelling if wanted in other or (len(other) > 2 and other in wanted)
            ]
        if nearest:
            return f"did you mean {' or '.join(spelling[near] for near in list(dict.fromkeys(nearest))[:3])}?"
        listed, more = ", ".join(list(spelling.values())[:MAX_LISTED]), len(spelling) - MAX_LISTED
        return f"its columns are {listed or 'unnamed'}" + (f" and {more:,} more" if more > 0 else "")


def shown(text: str) -> str:
    """Input as a message quotes it: short, and with no control characters."""
    return repr(text if len(text) <= MAX_SHOWN_LENGTH else text[:MAX_SHOWN_LENGTH] + "...")
