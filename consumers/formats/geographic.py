"""GPX, shapefiles and GeoPackages, through GDAL."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from consumers.errors import import_extra
from consumers.formats import signatures
from consumers.formats.format import CHUNK_ROWS, Chunk, Format
from consumers.formats.geometry import as_geojson, is_projected
from consumers.formats.source import SHAPEFILE_PARTS, Source
from incdbscan import InputError
from incdbscan.stream import NameIndex, Wanted

GEOMETRY = "geometry"
GPX_LAYERS = ("waypoints", "route_points", "track_points")
# GDAL picks its driver by such words anywhere in a file's start, and those drivers follow links.
OTHER_DRIVERS = (b"<ogr", b"<vrt", b"<gdal", b"<wfs", b"<wcs", b"opengis.net")


class GeographicFile(Format):
    def __init__(self, path: Path, source: Source, head: bytes, scratch: Path) -> None:
        self.name, self._encoding, self._scratch = source.name, source.encoding, scratch
        self._path = _under_plain_name(path, source, head, scratch)
        with self._gdal() as pyogrio:
            layers = GPX_LAYERS if self._path.suffix == ".gpx" else pyogrio.list_layers(self._path)[:, 0]
            found = {
                name: pyogrio.read_info(self._path, name, self._encoding, force_feature_count=True)
                for name in layers
            }
        filled = [name for name in found if found[name]["features"]]
        self._layer = source.choose_sheet(
            [name for name in filled if found[name]["geometry_type"]] or filled, "layer"
        )
        self._fields = [name for name in found[self._layer]["fields"].tolist() if name != GEOMETRY]
        self.columns = self._fields + [GEOMETRY] * bool(found[self._layer]["geometry_type"])

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        chosen, start = [self._fields[at] for at in NameIndex(self._fields).needed_for(wanted.names)], 0
        options = {
            "batch_size": CHUNK_ROWS,
            "use_pyarrow": True,
            "datetime_as_string": True,  # GDAL's own timestamps drop the zone.
            "columns": chosen,
            "encoding": self._encoding,
        }
        with (
            self._gdal() as pyogrio,
            pyogrio.open_arrow(self._path, layer=self._layer, **options) as (_, batches),
        ):
            for batch in batches:
                columns = dict(zip(chosen, batch.select(chosen).columns, strict=True))
                if GEOMETRY in self.columns:
                    projected = is_projected(str(batch.schema.field(-1).metadata))
                    columns[GEOMETRY] = as_geojson(batch.columns[-1], projected, self._scratch)
                yield Chunk(pa.table(columns), np.arange(start, start := start + len(batch)))

    def place(self, row: int) -> str:
        return f"feature {row + 1}"

    @contextmanager
    def _gdal(self) -> Iterator[Any]:
        pyogrio = import_extra("pyogrio", "geo")
        try:
            with warnings.catch_warnings(action="ignore"):
                yield pyogrio
        except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, UnicodeDecodeError) as error:
            cause = str(error).replace(str(self._path), self.name).splitlines()[0]
            raise InputError(f"cannot read {self.name}: {cause}") from error


def _under_plain_name(path: Path, source: Source, head: bytes, scratch: Path) -> Path:
    """GDAL needs the usual ending, and takes some names for addresses or archives."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    if head.startswith(signatures.SHAPEFILE):
        ending = ".shp"
        for part in SHAPEFILE_PARTS:
            beside = (path.with_suffix(spelling) for spelling in (part, part.upper()))
            if found := next(filter(Path.is_file, beside), None):
                (folder / f"data{part}").symlink_to(found)
        if not (folder / "data.shx").exists():
            raise InputError(f"{source.name} is a shapefile without its .shx file, which must lie beside it")
    elif head.startswith(signatures.SQLITE):
        ending = ".gpkg"
        if head[68:70] != b"GP":
            raise InputError(f"{source.name} is an SQLite database, but no GeoPackage; save its table as CSV")
    else:
        ending = ".gpx"
        if any(word in head.lower() for word in OTHER_DRIVERS):
            raise InputError(f"{source.name} is GPX mixed with other XML, which is not read")
    (plain := folder / f"data{ending}").symlink_to(path)
    return plain
