"""The neural network: an encoder for each series, two RGCN layers, and a head for each lead."""

import torch
from torch import nn
from torch.nn import functional

from forecaster.forecast import LEVELS
from forecaster.rgcn.graph import ROLES, Graph
from forecaster.rgcn.inputs import ANCHORS, CHANGES, DEMAND_FEATURES, FEATURES, LEADS, Batch
from gnn.layers import RelationalLayer

POINT = len(LEVELS)  # the last output, after the quantiles

_WIDTH, _HEAD, _MESSAGE = 64, 48, 8
# Neighbours let the network recognise a link and an hour of its history, and so learn it by heart.
_MESSAGE_DROPOUT = 0.5


class Network(nn.Module):
    """No weight belongs to one link.

    The median is a weighted mean of levels that the series has held, plus a weighted sum of the
    ways in which its seasons move. The network chooses the weights, so it never has to copy a
    number through its layers, and an input that it has not met before cannot send it far astray.
    """

    def __init__(self) -> None:
        super().__init__()
        self.own = nn.Linear(FEATURES, _WIDTH)
        self.deeper = nn.Linear(_WIDTH, _WIDTH)
        self.shared = nn.Linear(FEATURES, _WIDTH, bias=False)
        self.demand = nn.Sequential(nn.Linear(DEMAND_FEATURES, 16), nn.SiLU(), nn.Linear(16, 8))
        self.tell = nn.Linear(_WIDTH, _MESSAGE)
        widths = {"series": _MESSAGE, "node": _MESSAGE}
        self.to_nodes = RelationalLayer(widths, dict.fromkeys(ROLES, "series"), _MESSAGE)
        self.to_series = RelationalLayer(widths, {f"{r}_back": "node" for r in ROLES}, 2 * _MESSAGE)
        self.hear = nn.Linear(2 * _MESSAGE + 8, _WIDTH, bias=False)
        self.mix = nn.Linear(_WIDTH, _WIDTH)
        self.state = nn.Linear(_WIDTH, _HEAD)
        self.timing = nn.Linear(LEADS, _HEAD, bias=False)
        self.season = nn.Linear(CHANGES, _HEAD, bias=False)
        self.hidden = nn.Linear(_HEAD, _HEAD)
        self.head = nn.Linear(_HEAD, ANCHORS + CHANGES + 6)
        with torch.no_grad():
            self.hear.weight.zero_()
            self.head.weight.mul_(0.1)
            self.head.bias.zero_()[ANCHORS] = 0.5  # begin by following half the daily profile

    def forward(self, graph: Graph, batch: Batch) -> torch.Tensor:
        """[series, origin, lead, output] in logs: the quantiles in order, then the point."""
        state = self.deeper(functional.silu(self.own(batch.features)))
        state = functional.silu(state + 0.3 * self.shared(batch.shared))
        heard = self.hear(self._messages(graph, batch, state))
        return self._decode(state + functional.silu(self.mix(state) + heard), batch)

    def _messages(self, graph: Graph, batch: Batch, state: torch.Tensor) -> torch.Tensor:
        told = self.tell(state)
        near, routed = (
            told.new_zeros(*told.shape[:2], 2 * _MESSAGE),
            told.new_zeros(*told.shape[:2], 8),
        )
        if role := next((role for role in ROLES if role in graph), None):
            empty = told.new_zeros(graph[role].shape[1], *told.shape[1:])
            nodes = self.to_nodes(graph, {"series": told, "node": empty})["node"]
            near = self.to_series(graph, {"series": told, "node": functional.silu(nodes)})["series"]
        if "crosses" in graph:
            # Each demand counts by the traffic that it puts on the link.
            sent = torch.cat([self.demand(batch.demands) * batch.sizes, batch.sizes], -1)
            total = graph["crosses"].sum(sent)
            routed = total[..., :-1] / (total[..., -1:] + 1e-9)
        if self.training:
            kept = (torch.rand(2, *told.shape[:2], 1) > _MESSAGE_DROPOUT) / (1 - _MESSAGE_DROPOUT)
            near, routed = near * kept[0], routed * kept[1]
        return torch.cat([near, routed], -1)

    def _decode(self, state: torch.Tensor, batch: Batch) -> torch.Tensor:
        spread = batch.spread
        changes = torch.tanh(batch.changes / (3 * spread[..., None])) * 3
        hidden = self.state(state)[:, :, None] + self.timing(batch.leads) + self.season(changes)
        hidden = functional.silu(hidden)
        hidden = hidden + functional.silu(self.hidden(hidden))
        choice, weights, rest = self.head(hidden).split([ANCHORS, CHANGES, 6], -1)
        shift, aim, lift, *gaps = rest.unbind(-1)
        level = batch.centre + (choice.softmax(-1) * batch.anchors[:, :, None]).sum(-1)
        median = level + spread * ((weights * changes).sum(-1) + 0.3 * shift)
        below, above, beyond = (spread * gap.clamp(max=4).exp() for gap in gaps)
        upper = median + above
        # A link that is often idle is judged on its busy bins, which may lie far above the median.
        point = median + spread * aim + above.detach() * torch.sigmoid(2 * lift - 3)
        return torch.stack([median - below, median, upper, upper + 2 * beyond, point], -1)
