from dataclasses import replace

from consumers.event_file import open_events
from consumers.formats.source import FILE_OPTIONS, Source
from incdbscan.stream import Events, Fields

XY = Fields(("x", "y"))


def write(folder, content, name="events.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(path, fields=XY, extra=(), **options):
    """`options` are those of a `Source`, or of `Fields`."""
    source = Source(str(path), **{name: options.pop(name) for name in FILE_OPTIONS if name in options})
    fields = replace(fields, timed=fields.time is not None, extra=tuple(extra), **options)
    with open_events(source) as file:
        return Events.concat(list(file.events(fields)))


def numeric_columns(file):
    return [name for name, content in file.contents().items() if content[:2] == ("number", 1)]
