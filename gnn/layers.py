"""The relational graph convolution that all models are built from."""

from collections.abc import Mapping

import torch
from torch import nn

from gnn.graph import Relation

Features = dict[str, torch.Tensor]


class RelationalLayer(nn.Module):
    """`h' = W0 h + sum over relations r of mean over neighbours (Wr h)`, before any activation.

    Schlichtkrull et al. 2018. With one relation it is GraphSAGE's mean aggregator (Hamilton et
    al. 2017). `widths` gives each vertex kind's input width, and `relations` each relation's source
    kind. Features are [vertex, ..., width]. A relation that the graph lacks adds nothing.
    """

    def __init__(self, widths: Mapping[str, int], relations: Mapping[str, str], out: int) -> None:
        super().__init__()
        self.own = nn.ModuleDict({kind: nn.Linear(width, out) for kind, width in widths.items()})
        self.along = nn.ModuleDict(
            {name: nn.Linear(widths[kind], out, bias=False) for name, kind in relations.items()}
        )

    def forward(self, graph: Mapping[str, Relation], features: Features) -> Features:
        mixed = {kind: self.own[kind](values) for kind, values in features.items()}
        for name, weights in self.along.items():
            if (relation := graph.get(name)) is None:
                continue
            values = features[relation.source]
            # The mean and the product commute, so multiply on the side with fewer vertices.
            if relation.shape[0] < relation.shape[1]:
                message = relation.mean(weights(values))
            else:
                message = weights(relation.mean(values))
            mixed[relation.target] = mixed[relation.target] + message
        return mixed
