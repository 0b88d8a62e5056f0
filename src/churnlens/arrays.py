"""Names for the array types that the steps pass to each other."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

# Predictors by name. Numbers are float64 with NaN for a blank, and dates likewise in days since 1970.
# Categories are integer positions in the column's levels, or one of the two codes below.
Columns: TypeAlias = Mapping[str, NDArray[Any]]

# Negative, so that a lookup table with two extra entries at its end serves them without a branch.
BLANK = -1
UNSEEN = -2
