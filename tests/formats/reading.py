from consumers.formats.source import Source
from consumers.formats.table import open_table
from consumers.pipeline import Events, Fields

XY = Fields(("x", "y"))


def write(folder, content, name="events.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(path, fields=XY, extra=(), **options):
    with open_table(Source(str(path), **options)) as table:
        return Events.concat(list(table.events(fields, extra)))
