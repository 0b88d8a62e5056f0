"""Small symmetric systems, solved the same way whatever the columns' scales."""

import numpy as np
from scipy.linalg import lapack

from churnlens.arrays import Bools, Floats
from churnlens.errors import DataError

# The share of a column's variation that earlier columns must leave unexplained for it to count as new.
INDEPENDENT = 1e-11


def cholesky(matrix: Floats) -> Floats:
    """The lower factor. A matrix that rounding has left not quite positive gets the least ridge that mends it."""
    factor, failed = lapack.dpotrf(matrix, lower=1)
    ridge = 1e-14
    while failed and ridge < 10:
        diagonal = np.abs(matrix.diagonal())
        factor, failed = lapack.dpotrf(matrix + np.diag(ridge * (diagonal + 1e-30 * diagonal.max() + 1e-200)), lower=1)
        ridge *= 100
    if failed or not np.isfinite(factor.diagonal()).all():
        raise DataError("The predictors' values span too many orders of magnitude to fit. Remove or log the extremes.")
    return factor


def solve(matrix: Floats, right: Floats) -> Floats:
    return lapack.dpotrs(cholesky(matrix), right, lower=1)[0]


def submatrix(matrix: Floats, free: Bools) -> Floats:
    return matrix if free.all() else matrix[free][:, free]


def inverse(matrix: Floats, free: Bools) -> Floats:
    """The inverse of the free rows and columns, with zeros elsewhere."""
    lower = lapack.dpotri(cholesky(submatrix(matrix, free)), lower=1)[0]
    result = np.zeros_like(matrix)
    result[np.ix_(free, free)] = lower + lower.T - np.diag(lower.diagonal())
    return result


def independent_columns(
    gram: Floats, among: Bools | None = None, tolerance: float = INDEPENDENT, sizes: Floats | None = None
) -> Bools:
    """Which columns add something to those before them. Of a collinear set the last is left out, as in R.

    A column must add the share `tolerance` of its size, which is by default its diagonal entry.
    """
    sizes = gram.diagonal() if sizes is None else sizes
    kept = gram.diagonal() > 0 if among is None else among & (gram.diagonal() > 0)
    places = np.flatnonzero(kept)
    gram, floors = submatrix(gram, kept), tolerance * sizes[places]
    # LAPACK's factor holds up to the first column that adds too little. It cannot step over one, as the loop does.
    factor, failed = lapack.dpotrf(gram, lower=1)
    sound = 0 if failed else int(np.argmin(np.append(factor.diagonal() ** 2 > floors, False)))
    factor[:, sound:] = 0
    for j in range(sound, len(places)):
        column = gram[j:, j] - factor[j:, :j] @ factor[j, :j]
        kept[places[j]] = column[0] > floors[j]
        if kept[places[j]]:
            factor[j:, j] = column / np.sqrt(column[0])
    return kept
