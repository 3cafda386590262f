import json
import shutil
import struct
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest

from incdbscan import InputError
from incdbscan.stream import Fields
from tests.formats.reading import read, write

PLACE = Fields(("geometry",), id="name", geo=True)
POINTS = [[48.1, 11.5], [-0.1 - 0.2, 170.25]]
NAMES = ["Köln", "b"]
TABLE = pa.table({"name": NAMES, "geometry": [struct.pack("<bIdd", 1, 1, x, y) for y, x in POINTS]})
FEATURES = [
    {"geometry": {"coordinates": [x, y], "type": "Point"}, "properties": {"name": name}, "type": "Feature"}
    for name, (y, x) in zip(NAMES, POINTS, strict=True)
]
TRACK = "".join(
    f'<trkpt lat="{y}" lon="{x}"><time>2021-01-01T10:00:00+02:00</time><name>{name}</name></trkpt>'
    for name, (y, x) in zip(NAMES, POINTS, strict=True)
)
GPX = f'<?xml version="1.0"?>\n<gpx version="1.1"><trk><trkseg>{TRACK}</trkseg></trk></gpx>'


def with_gdal(path, crs="EPSG:4326", **options):
    pyogrio.write_arrow(TABLE, path, geometry_name="geometry", geometry_type="Point", crs=crs, **options)
    return path


def zipped_shapefile(folder):
    (folder / "parts").mkdir()
    with_gdal(folder / "parts" / "a.shp")
    return shutil.make_archive(folder / "a", "zip", folder, "parts")


def geoparquet(folder, table=TABLE, **column):
    metadata = {"geo": json.dumps({"columns": {"geometry": {"encoding": "WKB"} | column}})}
    pq.write_table(table.replace_schema_metadata(metadata), folder / "a.parquet")
    return folder / "a.parquet"


NATIVE = TABLE.set_column(1, "geometry", pa.array([{"x": x, "y": y} for y, x in POINTS]))
FORMS = {
    "geojson": lambda folder: write(
        folder, json.dumps({"features": FEATURES, "type": "FeatureCollection"}, indent=1)
    ),
    "lines of features": lambda folder: write(folder, "\n".join(map(json.dumps, FEATURES))),
    "gpx": lambda folder: write(folder, GPX),
    "shapefile": lambda folder: with_gdal(folder / "a.shp"),
    "folder of a shapefile": lambda folder: with_gdal(folder / "a.shp").parent,
    "zipped shapefile": zipped_shapefile,
    "geopackage": lambda folder: with_gdal(folder / "a.gpkg"),
    "geoparquet": geoparquet,
    "geoparquet of points": lambda folder: geoparquet(folder, NATIVE, encoding="point"),
}


@pytest.mark.parametrize("form", FORMS)
def test_points_are_read_latitude_first_with_their_properties(tmp_path, form):
    events = read(FORMS[form](tmp_path), PLACE)
    assert (events.points.tolist(), events.ids.to_arrow().to_pylist()) == (POINTS, NAMES)


def test_a_time_in_gpx_keeps_its_zone(tmp_path):
    events = read(write(tmp_path, GPX), Fields(("geometry",), time="time", geo=True))
    assert events.times[0] == np.datetime64("2021-01-01T08:00")


def test_metres_are_never_taken_for_degrees(tmp_path):
    for path in (
        with_gdal(tmp_path / "a.shp", "EPSG:32632"),
        geoparquet(tmp_path, crs={"type": "ProjectedCRS"}),
    ):
        with pytest.raises(InputError, match=r"projected units.*geometry\.coordinates"):
            read(path, PLACE)
        assert read(path, Fields(("geometry.coordinates",))).points[:, ::-1].tolist() == POINTS


def test_one_of_several_layers_must_be_named(tmp_path):
    path = with_gdal(with_gdal(tmp_path / "a.gpkg", layer="old"), layer="new")
    with pytest.raises(InputError, match="layers 'old', 'new'; name one with --layer"):
        read(path, PLACE)
    assert read(path, PLACE, sheet="new").points.tolist() == POINTS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GPX[:-30], "cannot read"),
        (GPX.replace("<trk>", "<!-- <OGRVRTDataSource> --><trk>"), "mixed with other XML"),
        (json.dumps({"type": "FeatureCollection", "features": FEATURES})[:-9], "not one GeoJSON"),
        (b"\0\0\x27\x0a" + bytes(99), r"without its \.shx"),
        (b"SQLite format 3" + bytes(99), "no GeoPackage"),
    ],
    ids=map(str, range(5)),
)
def test_a_damaged_file_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path, content), PLACE, skip_bad_rows=True)


def test_a_missing_extra_is_named_and_geojson_needs_none(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyogrio", None)
    assert len(read(FORMS["geojson"](tmp_path), PLACE)) == 2
    with pytest.raises(InputError, match=r"needs pyogrio.*\[geo\]"):
        read(write(tmp_path, GPX), PLACE)
