"""The kinds of arrays that the library passes around, and empty ones for columns that are absent."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

NO_INTS, NO_FLOATS, NO_FLAGS, NO_BYTES = (
    np.empty(0, kind) for kind in (np.int64, np.float64, bool, np.uint8)
)
NO_POINTS = np.empty((0, 2))  # of a width that every metric takes
