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

_SOURCES = {
    "leaves": "link",
    "enters": "link",
    "sends": "node",
    "receives": "node",
    "rivals": "link",
}


class GicNetwork(nn.Module):
    """Three RGCN layers. Features are [vertex, round, width]; the log-odds are [vertex, round]."""

    def __init__(self, widths: Mapping[str, int], hidden: int) -> None:
        super().__init__()
        inner = dict.fromkeys(widths, hidden)
        self.layers = nn.ModuleList(
            RelationalLayer(inputs, _SOURCES, hidden) for inputs in (widths, inner, inner)
        )
        self.heads = nn.ModuleDict({kind: nn.Linear(hidden, 1) for kind in widths})
        # An untrained network corrects nothing.
        for weight in self.heads.parameters():
            nn.init.zeros_(weight)

    def forward(self, graph: Mapping[str, Relation], features: Features) -> Features:
        state: Features = {}
        for layer in self.layers:
            mixed = layer(graph, state or features)
            state = {kind: state.get(kind, 0) + torch.relu(mixed[kind]) for kind in mixed}
        return {kind: self.heads[kind](values)[..., 0] for kind, values in state.items()}


@lru_cache(maxsize=8)
def build_graph(coverage: Coverage) -> dict[str, Relation]:
    """Links are related to their two nodes, and to the rivals that could explain their loss.

    A link's rivals carry at least half of its routes. A responder is a link with no nodes.
    """
    shared = (coverage.shares.T @ coverage.shares).tocoo()
    rival = (shared.row != shared.col) & (shared.data >= 0.5 * shared.diagonal()[shared.col])
    shape, index = (
        (coverage.places, len(coverage.nodes)),
        {n: i for i, n in enumerate(coverage.nodes)},
    )
    inner = [link for link, head in enumerate(coverage.heads) if head in index]
    leaves = Relation("link", "node", np.arange(len(coverage.links)), coverage.tail, shape)
    enters = Relation("link", "node", inner, [index[coverage.heads[k]] for k in inner], shape)
    return {
        "leaves": leaves,
        "enters": enters,
        "sends": leaves.reversed(),
        "receives": enters.reversed(),
        "rivals": Relation(
            "link", "link", shared.row[rival], shared.col[rival], (shape[0], shape[0])
        ),
    }
