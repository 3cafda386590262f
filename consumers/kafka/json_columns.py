"""Named fields of JSON objects, read into columns."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from operator import attrgetter
from typing import Any

import msgspec

from consumers.errors import InputError

MALFORMED = (msgspec.MsgspecError, UnicodeDecodeError, RecursionError)


class JsonColumns:
    """Decodes the named fields as one type, and skips the rest. A missing field is None.

    An untyped fraction keeps its spelling as text, so the ids 1.1 and 1.10 stay apart.

    >>> JsonColumns(["at.x"], float).read([b'{"at": {"x": 1}}', b'{"at.x": "2"}', b'[]'])
    ({'at.x': [1.0, 2.0, None]}, {2: 'Expected `object`, got `array`'})
    """

    def __init__(self, names: Collection[str], kind: Any = Any) -> None:
        self._shape = _Shape(names, kind)
        self._decode = msgspec.json.Decoder(self._shape.struct, strict=False, float_hook=str).decode

    def read(self, values: Sequence[bytes]) -> tuple[dict[str, list[Any]], dict[int, str]]:
        """The columns by name, and by row the reason for each value that could not be decoded."""
        objects: list[Any] = []
        problems = {}
        remaining = iter(values)
        while len(objects) < len(values):
            try:
                objects.extend(map(self._decode, remaining))
            except MALFORMED as error:
                deep = isinstance(error, RecursionError)
                problems[len(objects)] = "the JSON is nested too deeply" if deep else str(error)
                objects.append(self._shape.empty)
        return dict(self._shape.columns(objects)), problems


class _Shape:
    """One level of an object. The name `a.b` is either a field of that name, or `b` inside `a`.

    Where the names are numbers, an array may stand in the object's place.
    """

    def __init__(self, names: Collection[str], kind: Any) -> None:
        inner = defaultdict(list)
        for name in names:
            head, dot, rest = name.partition(".")
            if dot and head not in names:
                inner[head].append(rest)
        self._names = list(dict.fromkeys(names))
        self._children = {head: _Shape(rests, kind) for head, rests in inner.items()}
        kinds = dict.fromkeys(names, kind) | {head: child.kind for head, child in self._children.items()}
        self._attributes = {name: f"field_{number}" for number, name in enumerate(kinds)}
        fields = [(self._attributes[name], kinds[name] | None, None) for name in kinds]
        try:
            renamed = {attribute: name for name, attribute in self._attributes.items()}
            self.struct: Any = msgspec.defstruct("Fields", fields, rename=renamed, gc=False)
        except ValueError as error:
            raise InputError("a field's name may hold no quote, backslash or control character") from error
        self.empty = self.struct()
        self._elements = {self._attributes[name]: int(name) for name in self._names if name.isdecimal()}
        self.kind: Any = self.struct | list[kind | None] if self._elements else self.struct

    def columns(self, objects: list[Any]) -> Iterator[tuple[str, list[Any]]]:
        nested = {}
        for head, child in self._children.items():
            members = child.as_objects(self._column(objects, head))
            nested.update({f"{head}.{rest}": column for rest, column in child.columns(members)})
        for name in self._names:
            column = self._column(objects, name)
            if name in nested:
                pairs = zip(column, nested[name], strict=True)
                column = [inside if flat is None else flat for flat, inside in pairs]
            yield name, column

    def as_objects(self, members: list[Any]) -> list[Any]:
        if self._elements:
            members = [self._from_array(each) if isinstance(each, list) else each for each in members]
        return [member or self.empty for member in members]

    def _from_array(self, array: list[Any]) -> Any:
        return self.struct(**{name: array[at] for name, at in self._elements.items() if at < len(array)})

    def _column(self, objects: list[Any], name: str) -> list[Any]:
        return list(map(attrgetter(self._attributes[name]), objects))
