"""What a replay leaves at its end: the points, the clusters and the saved stream."""

import msgspec
import pyarrow as pa

from consumers.formats.feature_collection import feature_collection
from consumers.formats.writers import is_geojson, open_records, replacing, write_table
from incdbscan import InputError, Stream


def write_points(path: str, stream: Stream, from_file: bool) -> None:
    """Kept fields and features keep their own names, unless another column has that name."""
    points = stream.points(rows=True)
    first = ["key"] * bool(stream.settings.key) + ["id", "label", "role"] + ["row"] * from_file
    own: dict[str, tuple[str, pa.Array]] = {}
    columns = {name: points[name] for name in first}
    for group in ("fields", "values"):
        if group in points.column_names:
            nested = points[group].combine_chunks()
            own |= {
                field.name: (group, column)
                for field, column in zip(nested.type, nested.flatten(), strict=True)
            }
    columns |= {f"{group}.{name}" if name in first else name: column for name, (group, column) in own.items()}
    write_table(path, pa.table(columns))


def write_clusters(path: str, stream: Stream) -> None:
    if not is_geojson(path):
        with open_records(path) as write:
            write(stream.summaries())
        return
    require_outlines(sum(stream.reader.widths or ()))
    with replacing(path) as temporary:
        temporary.write_bytes(msgspec.json.encode(feature_collection(stream.summaries())))


def require_outlines(width: int) -> None:
    if width != 2:
        raise InputError(
            f"GeoJSON needs two --features, not {width}; end --clusters in .jsonl, .csv or .parquet"
        )


def save(path: str, stream: Stream) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(stream.to_bytes())
