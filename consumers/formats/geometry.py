"""Geometries in the one form that all formats give: GeoJSON's `type`, and the `coordinates` of a point."""

from contextlib import closing
from pathlib import Path

import pyarrow as pa

from consumers.formats.sql import connect


def is_projected(description: str) -> bool:
    """Whether a coordinate system, described in PROJJSON, has metres or feet for degrees."""
    return "ProjectedCRS" in description or "EngineeringCRS" in description


def as_geojson(geometries: pa.Array, projected: bool, scratch: Path) -> pa.Array:
    """From well-known binary, or from GeoArrow's points."""
    geometries = geometries.storage if isinstance(geometries, pa.ExtensionArray) else geometries
    native = pa.types.is_struct(geometries.type)
    text = "'POINT (' || g.x || ' ' || g.y || ')'" if native else "ST_AsText(ST_GeomFromWKB(g))"
    with closing(connect(scratch)) as database:
        rows = database.from_arrow(pa.table({"g": geometries})).project(f"{text} AS text")
        rows = rows.project(r"""regexp_extract(text, '^\w+') AS kind,
            regexp_extract(text, '^POINT[ZM ]*\((\S+) ([^ )]+)', ['x', 'y']) AS point""")
        found = rows.project(f"""{{
            type: CASE kind WHEN 'POINT' THEN '{"projected " * projected}Point' ELSE lower(kind) END,
            coordinates: [try_cast(point.x AS DOUBLE), try_cast(point.y AS DOUBLE)]}}""")
        return found.to_arrow_table().column(0).combine_chunks()
