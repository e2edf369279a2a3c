"""GIC's graph and its RGCN: congestion as vertex classification."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import torch
from torch import nn

from diagnoser.coverage import Coverage
from gnn.graph import Relation
from gnn.layers import Features, RelationalLayer

_SOURCES = {"leaves": "link", "owns": "node", "rivals": "link", "twins": "link"}


class GicNetwork(nn.Module):
    """Three RGCN layers. Features are [vertex, round, width]; the log-odds are [vertex, round]."""

    def __init__(self, widths: Mapping[str, int], hidden: int) -> None:
        super().__init__()
        inner = dict.fromkeys(widths, hidden)
        self.layers = nn.ModuleList(
            RelationalLayer(inputs, _SOURCES, hidden) for inputs in (widths, inner, inner)
        )
        self.heads = nn.ModuleDict({kind: nn.Linear(hidden, 1) for kind in widths})

    def forward(self, graph: Mapping[str, Relation], features: Features) -> Features:
        state: Features = {}
        for layer in self.layers:
            mixed = layer(graph, state or features)
            state = {kind: state.get(kind, 0) + torch.relu(mixed[kind]) for kind in mixed}
        return {kind: self.heads[kind](values)[..., 0] for kind, values in state.items()}


@lru_cache(maxsize=8)
def build_graph(coverage: Coverage) -> dict[str, Relation]:
    """Links are related through their node, and by the routes that they share.

    A link's rivals carry most of its routes, and so could explain its loss. Its twins are the
    rivals that carry little else. A responder takes part as a link that leaves no node.
    """
    shared = (coverage.shares.T @ coverage.shares).tocoo()
    own = shared.diagonal()
    other = shared.row != shared.col
    rival = other & (shared.data >= 0.5 * own[shared.col])
    twin = other & (shared.data >= 0.8 * np.maximum(own[shared.row], own[shared.col]))
    square = coverage.places, coverage.places
    leaves = Relation(
        "link", "node", np.arange(len(coverage.links)), coverage.tail, coverage.leaves.shape
    )
    return {
        "leaves": leaves,
        "owns": leaves.reversed(),
        "rivals": Relation("link", "link", shared.row[rival], shared.col[rival], square),
        "twins": Relation("link", "link", shared.row[twin], shared.col[twin], square),
    }
