from dataclasses import replace

from consumers.event_file import open_events
from consumers.formats.source import Source
from incdbscan.stream import Events, Fields

XY = Fields(("x", "y"))


def write(folder, content, name="events.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(path, fields=XY, extra=(), skip_bad_rows=False, **formats):
    fields = replace(fields, timed=fields.time is not None, extra=tuple(extra), **formats)
    with open_events(Source(str(path), skip_bad_rows)) as file:
        return Events.concat(list(file.events(fields)))


def numeric_columns(file):
    return [name for name, content in file.contents().items() if content[:2] == ("number", 1)]
