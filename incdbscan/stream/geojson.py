"""GeoJSON's features, read as plain events: their properties are fields."""

from collections.abc import Collection, Sequence

import pyarrow as pa

from incdbscan.stream.debezium import Finder, Object

PROPERTIES, GEOMETRY = "properties", "geometry"


def are_features(names: Collection[object]) -> bool:
    return PROPERTIES in names and GEOMETRY in names


def flat_feature(event: Object) -> Object:
    """A property hides the feature's own `type` and `id`."""
    if are_features(event) and isinstance(properties := event[PROPERTIES], dict):
        return {**event, **properties, GEOMETRY: event[GEOMETRY]}
    return event


def flat_feature_columns(find: Finder) -> Finder:
    """What `flat_feature` does, for the columns of a table."""

    def find_flat(name: str) -> pa.Array | None:
        column = None if name == GEOMETRY else find(f"{PROPERTIES}.{name}")
        return find(name) if column is None else column

    return find_flat


def property_names(names: Sequence[str]) -> list[str]:
    """Dotted names, with those of a feature's properties as they are found."""
    features = are_features({name.partition(".")[0] for name in names})
    return list(dict.fromkeys(name.removeprefix(f"{PROPERTIES}.") if features else name for name in names))
