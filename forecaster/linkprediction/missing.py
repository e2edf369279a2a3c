"""The links that an edge list lacks."""

from __future__ import annotations

from math import ceil

import numpy as np
from scipy import sparse

from forecaster.linkprediction.sage import (
    Floats,
    Lesson,
    PairNetwork,
    Pairs,
    Questions,
    adjacency,
    at,
)
from forecaster.linkprediction.structure import pair_features, vertex_features
from gnn.training import Progress, Schedule, seeded

FEWEST_EDGES, MOST_EDGES = 20, 500_000

# Each fold hides few edges, so that the graph it leaves looks like the whole one.
_FOLDS, _MOST_HIDDEN = 24, 3000
_NON_EDGES = 3  # for each hidden edge
_HIDDEN = 24
_NETWORKS = 3  # whose answers are averaged
_STEPS, _LEARNING_RATE, _WEIGHT_DECAY = 250, 0.01, 0.4


class UnfitGraphError(ValueError):
    """There is too little or too much to learn from."""


def predict_missing(
    edges: Pairs, pairs: Pairs, seed: int = 0, progress: Progress | None = None
) -> Floats:
    """Each pair's probability of being an edge, if half of all pairs asked about are edges.

    Vertices are numbered from 0. A listed edge has probability 1, and any other loop has 0.
    """
    vertices = int(max(edges.max(initial=0), pairs.max(initial=0))) + 1
    edges = np.unique(edges, axis=0)
    listed, edges = at(adjacency(edges, vertices), pairs), edges[edges[:, 0] != edges[:, 1]]
    if not FEWEST_EDGES <= len(edges) <= MOST_EDGES:
        raise UnfitGraphError(
            f"it has {len(edges):,} different edges, and link prediction takes "
            f"{FEWEST_EDGES} to {MOST_EDGES:,}"
        )
    if not len(pairs):
        return listed

    rng, links = np.random.default_rng(seed), adjacency(edges, vertices)
    folds = np.array_split(rng.permutation(len(edges)), min(_FOLDS, len(edges)))
    lessons = [_lesson(links, edges, fold[:_MOST_HIDDEN], rng) for fold in folds]
    asked = _questions(links, pairs)
    # A small graph would be learnt by heart in as many steps as a large one needs.
    steps = min(_STEPS, ceil(4 * len(edges) ** 0.5))
    schedule = Schedule(steps, _LEARNING_RATE, _WEIGHT_DECAY, average_last=0.3)
    answers: list[Floats] = []

    def report(done: int, _: int) -> None:
        if progress:
            progress(len(answers) * steps + done, _NETWORKS * steps)

    for own_seed in rng.integers(2**31, size=_NETWORKS).tolist():
        with seeded(own_seed):
            network = PairNetwork(asked.vertices.shape[1], asked.features.shape[1], _HIDDEN)
        network.learn(lessons, schedule, own_seed, report)
        answers.append(network.answer(asked))
    unlisted: Floats = np.mean(answers, axis=0) * (pairs[:, 0] != pairs[:, 1])
    return np.maximum(listed, unlisted)


def _lesson(
    links: sparse.csr_array, edges: Pairs, hidden: Pairs, rng: np.random.Generator
) -> Lesson:
    """Hidden edges among random pairs, asked of the graph without those edges."""
    drawn = rng.integers(links.shape[0], size=(4 * _NON_EDGES * len(hidden), 2))
    others = drawn[(at(links, drawn) == 0) & (drawn[:, 0] != drawn[:, 1])][
        : _NON_EDGES * len(hidden)
    ]
    shown = adjacency(np.delete(edges, hidden, axis=0), links.shape[0])
    counts = [len(hidden), len(others)]
    weights = sum(counts) / 2 / np.repeat(counts, counts)
    return Lesson(
        _questions(shown, np.vstack([edges[hidden], others])),
        np.repeat([1.0, 0.0], counts),
        weights,
    )


def _questions(links: sparse.csr_array, pairs: Pairs) -> Questions:
    return Questions.of(links, vertex_features(links), pairs, pair_features(links, pairs))
