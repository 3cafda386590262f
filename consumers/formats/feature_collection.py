"""Summaries of clusters as GeoJSON."""

from collections.abc import Iterable, Mapping
from typing import Any


def feature_collection(summaries: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Each outline is a geometry, and the other fields are its properties."""
    features = [
        {
            "type": "Feature",
            "geometry": summary["outline"],
            "properties": {name: value for name, value in summary.items() if name not in ("type", "outline")},
        }
        for summary in summaries
    ]
    return {"type": "FeatureCollection", "features": features}
