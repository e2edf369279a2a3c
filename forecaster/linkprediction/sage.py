"""The network that both kinds of link prediction train."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from gnn.graph import Relation
from gnn.layers import RelationalLayer
from gnn.training import Progress, Schedule, fit

Floats = NDArray[np.float64]
Pairs = NDArray[np.int64]  # [pair, source or destination]

_DIRECTIONS = ("forwards", "backwards")


@dataclass(frozen=True, eq=False)
class Questions:
    """Pairs of vertices to score, in a graph that holds none of the links being predicted."""

    graph: Mapping[str, Relation]
    vertices: torch.Tensor  # [vertex, feature]
    pairs: torch.Tensor
    features: torch.Tensor  # [pair, feature]

    @classmethod
    def of(
        cls, links: sparse.csr_array, vertices: Floats, pairs: Pairs, features: Floats
    ) -> Questions:
        senders, receivers = links.nonzero()
        forwards = Relation("vertex", "vertex", senders, receivers, links.shape)
        return cls(
            dict(zip(_DIRECTIONS, (forwards, forwards.reversed()), strict=True)),
            torch.from_numpy(vertices).float(),
            torch.from_numpy(pairs),
            torch.from_numpy(features).float(),
        )


@dataclass(frozen=True, eq=False)
class Lesson:
    questions: Questions
    answers: Floats
    weights: Floats


class PairNetwork(nn.Module):
    """Two GraphSAGE layers (Hamilton et al. 2017), then an MLP that gives each pair's log-odds.

    The mean aggregator runs once along the links and once against them, since direction matters.
    An encoder of single vertices cannot count what two of them share, so the MLP also reads
    features of the pair.
    """

    def __init__(self, vertex_width: int, pair_width: int, hidden: int) -> None:
        super().__init__()
        relations = dict.fromkeys(_DIRECTIONS, "vertex")
        self.layers = nn.ModuleList(
            RelationalLayer({"vertex": width}, relations, hidden)
            for width in (vertex_width, hidden)
        )
        self.mlp = nn.Sequential(
            nn.Linear(3 * hidden + 2 * vertex_width + pair_width, 2 * hidden),
            nn.SiLU(),
            nn.Linear(2 * hidden, hidden),
            nn.SiLU(),
            nn.Linear(hidden, 1),
        )

    def forward(self, questions: Questions) -> torch.Tensor:
        state = questions.vertices
        for layer in self.layers:
            state = torch.relu(layer(questions.graph, {"vertex": state})["vertex"])
        src, dst = (state.index_select(0, end) for end in questions.pairs.T)
        ends = questions.vertices[questions.pairs].flatten(1)
        log_odds: torch.Tensor = self.mlp(
            torch.cat([src, dst, src * dst, ends, questions.features], 1)
        )
        return log_odds[:, 0]

    def learn(
        self, lessons: Sequence[Lesson], schedule: Schedule, seed: int, progress: Progress | None
    ) -> None:
        def batch_loss(rng: np.random.Generator) -> torch.Tensor:
            lesson = lessons[int(rng.integers(len(lessons)))]
            answers, weights = (
                torch.from_numpy(v).float() for v in (lesson.answers, lesson.weights)
            )
            return binary_cross_entropy_with_logits(self(lesson.questions), answers, weights)

        fit(self, batch_loss, schedule, seed, progress)

    def answer(self, questions: Questions) -> Floats:
        with torch.inference_mode():
            probabilities: Floats = self(questions).double().sigmoid().numpy()
        return probabilities


def adjacency(links: Pairs, vertices: int, weights: Floats | None = None) -> sparse.csr_array:
    values = np.ones(len(links)) if weights is None else weights
    return sparse.csr_array((values, (links[:, 0], links[:, 1])), (vertices, vertices))


def at(matrix: sparse.csr_array, pairs: Pairs) -> Floats:
    values: Floats = matrix[pairs[:, 0], pairs[:, 1]] if len(pairs) else np.zeros(0)
    return values
