"""Where a hotel lies, for a site whose hotels have a `lat` and a `lon`."""

import math

import numpy as np

from ranker.arrays import Doubles, Floats, Ints
from ranker.features.arithmetic import lesser
from ranker.jit import inner

EARTH_KM = 6371.0

DISTANCES = {
    "km_to_middle": "Kilometres from the middle of the listed hotels.",
    "km_to_last_touched": "Kilometres from the last touched hotel.",
    "km_to_touched": "Kilometres from the nearest other hotel that was touched.",
    "km_to_clicked": "Kilometres from the nearest other hotel that was clicked.",
}
TO_MIDDLE, TO_LAST_TOUCHED, TO_TOUCHED, TO_CLICKED = range(SLOTS := len(DISTANCES))


@inner
def distances(out: Floats, latitudes: Doubles, longitudes: Doubles, touched: Ints, clicked: Ints) -> None:
    """The coordinates have the listed hotels first; `touched` and `clicked` index them, latest first."""
    middle = len(latitudes)
    points = np.zeros((middle + 1, 3))  # on the unit sphere, where the 180th meridian is no edge
    for i in range(middle):
        latitude, longitude = math.radians(latitudes[i]), math.radians(longitudes[i])
        points[i, 0] = math.cos(latitude) * math.cos(longitude)
        points[i, 1] = math.cos(latitude) * math.sin(longitude)
        points[i, 2] = math.sin(latitude)
        if i < out.shape[1] and not math.isnan(points[i, 0]):
            for axis in range(3):
                points[middle, axis] += points[i, axis]
    size = math.sqrt(points[middle, 0] ** 2 + points[middle, 1] ** 2 + points[middle, 2] ** 2)
    for axis in range(3):
        points[middle, axis] /= size

    for i in range(out.shape[1]):
        out[TO_MIDDLE, i] = _kilometres(points, i, middle)
        if len(touched):
            out[TO_LAST_TOUCHED, i] = _kilometres(points, i, touched[0])
        out[TO_TOUCHED, i] = _to_nearest(points, i, touched)
        out[TO_CLICKED, i] = _to_nearest(points, i, clicked)


@inner
def _to_nearest(points: Doubles, hotel: int, others: Ints) -> float:
    nearest = math.nan
    for other in others:
        if other != hotel:
            nearest = lesser(nearest, _kilometres(points, hotel, other))
    return nearest


@inner
def _kilometres(points: Doubles, first: int, second: int) -> float:
    """In a straight line, which within a region is the way over the ground."""
    squares = 0.0
    for axis in range(3):
        squares += (points[first, axis] - points[second, axis]) ** 2
    return EARTH_KM * math.sqrt(squares)
