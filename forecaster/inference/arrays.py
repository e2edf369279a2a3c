"""Array types and helpers that the estimators share."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]
Values = NDArray[np.float32]
Flags = NDArray[np.bool_]
Indices = NDArray[np.int64]

_BLOCK = 32  # rows at a time: SciPy transposes the dense side, which is slow out of cache


def spread(rows: Indices, count: int) -> Indices:
    """At most `count` of the rows, evenly spaced."""
    if len(rows) <= count:
        return rows
    return np.asarray(rows[np.linspace(0, len(rows) - 1, count).astype(np.int64)])


def project(
    values: Values, rows: Indices, matrix: sparse.csr_array, gaps: Floats | None = None
) -> Values:
    """`values[rows] @ matrix`, reading only the columns that count. `gaps` stands in for NaN."""
    used = np.flatnonzero(np.diff(matrix.indptr))
    few = 3 * len(used) < matrix.shape[0]
    backwards = (matrix[used] if few else matrix).T.tocsr().astype(np.float32)
    result = np.empty((len(rows), matrix.shape[1]), np.float32)
    size = max(_BLOCK, 2**18 // max(1, values.shape[1]))
    for first in range(0, len(rows), size):
        block = rows[first : first + size]
        taken = values[np.ix_(block, used)] if few else values[block]
        if gaps is not None:
            np.copyto(taken, gaps[used] if few else gaps, where=np.isnan(taken))
        result[first : first + size] = (backwards @ taken.T).T
    return result


def differing(first: sparse.csr_array, second: sparse.csr_array) -> sparse.csr_array:
    """`first - second`, without the rounding errors of splits that add up alike."""
    change = first - second
    change.data[abs(change.data) < 1e-9] = 0
    change.eliminate_zeros()
    return change
