"""Latitudes and longitudes as unit vectors."""

import math

from incdbscan.engine.jit import Table, entry, kernel


@kernel
def place_on_sphere(given: Table[float], half_turn: float, places: Table[float]) -> None:
    to_radians = math.pi / half_turn
    for row in range(len(given) // 2):
        latitude, longitude = given[2 * row] * to_radians, given[2 * row + 1] * to_radians
        places[3 * row] = math.cos(latitude) * math.cos(longitude)
        places[3 * row + 1] = math.cos(latitude) * math.sin(longitude)
        places[3 * row + 2] = math.sin(latitude)


@entry
def place_rows(given: Table[float], half_turn: float, places: Table[float]) -> None:
    place_on_sphere(given, half_turn, places)
