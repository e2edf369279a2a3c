"""Features of vertices and pairs from the shape of one directed graph."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from forecaster.linkprediction.sage import Floats, Pairs, at

_DEGREE_STEPS = 12
_HUB = 300  # a vertex with more links says little about any two of them, and costs the most
_CHUNK = 2000
_SKETCH, _LONG_WALKS = 128, (3, 6, 12)


def vertex_features(links: sparse.csr_array) -> Floats:
    """Degrees as a scale, and as steps too, since protocols give many vertices one exact degree."""
    columns = []
    for degree in (links.sum(axis=1), links.sum(axis=0)):
        columns += [np.log1p(degree) / 2, *(degree > step for step in range(_DEGREE_STEPS))]
    return np.column_stack([*columns, np.log1p(links.multiply(links.T).sum(axis=1)) / 2])


def pair_features(links: sparse.csr_array, pairs: Pairs) -> Floats:
    """The link back, short walks by their mix of directions, and long walks."""
    back, short = at(links, pairs[:, ::-1]), np.log1p(2 * _short_walks(links, pairs))
    return np.column_stack([back, short, 5 * _long_walks(links, pairs)])


def _short_walks(links: sparse.csr_array, pairs: Pairs) -> Floats:
    """Counts of the walks of two and of three links."""
    degree = links.sum(axis=0) + links.sum(axis=1)
    ways = links, links.T.tocsr()
    ordinary = sparse.diags_array(1.0 * (degree <= _HUB))
    inner = [(ordinary @ way @ ordinary).tocsr() for way in ways]
    rarity = sparse.diags_array(1 / np.log(2 + degree))
    chunks = []
    for src, dst in (part.T for part in np.array_split(pairs, len(pairs) // _CHUNK + 1)):
        firsts, lasts = [way[src] for way in ways], [way[dst] for way in ways]
        starts = [first @ rarity for first in firsts] + [f @ way for f in firsts for way in inner]
        chunks.append(
            np.column_stack([s.multiply(last).sum(axis=1) for s in starts for last in lasts])
        )
    return np.vstack(chunks)


def _long_walks(links: sparse.csr_array, pairs: Pairs) -> Floats:
    """How alike the two ends are once random vectors have spread along the links.

    Long walks are too many to count, and this estimates their share, of even and of odd length.
    """
    scale = sparse.diags_array((links.sum(axis=0) + links.sum(axis=1) + 3) ** -0.5)
    walk = (scale @ (links + links.T) @ scale).astype(np.float32)
    spread = np.random.default_rng(0).standard_normal((links.shape[0], _SKETCH), np.float32)
    chunks, columns = np.array_split(pairs, len(pairs) // _CHUNK + 1), []
    for length in range(1, max(_LONG_WALKS) + 1):
        spread = walk @ spread
        if length in _LONG_WALKS:
            here = _unit(spread)
            for there in (here, _unit(walk @ here)):
                alike = [np.einsum("ij,ij->i", here[c[:, 0]], there[c[:, 1]]) for c in chunks]
                columns.append(np.concatenate(alike))
    return np.column_stack(columns)


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    lengths: NDArray[np.float32] = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / (lengths + np.float32(1e-12))
