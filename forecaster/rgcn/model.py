"""The network, and a trained model as bytes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from forecaster.rgcn.baseline import baseline
from forecaster.rgcn.graph import RELATIONS
from forecaster.rgcn.past import Past, fill, gather
from gnn.graph import Relation
from gnn.layers import RelationalLayer
from gnn.weights import CorruptModelError, pack, unpack

FORMAT = 1
_LAGS = np.array([1, 2, 3, 4, 6, 12, 24, 48])


class Network(nn.Module):
    """Corrects the baseline's quantiles from each series' recent past and its neighbours'."""

    def __init__(self) -> None:
        super().__init__()
        self.mix = RelationalLayer(dict.fromkeys(("link", "demand"), len(_LAGS)), RELATIONS, 16)
        self.head = nn.Sequential(nn.Linear(19, 32), nn.ReLU(), nn.Linear(32, 4))

    def forward(self, graph: dict[str, Relation], past: Past, steps: int) -> torch.Tensor:
        base = torch.from_numpy(fill(baseline(past, steps), 0)).permute(1, 2, 0)
        lags = torch.from_numpy(gather(past.slots, len(past.slots) - _LAGS).T)
        own = (lags - base[0, :, 1:2]).nan_to_num().tanh()
        demands, links = graph["crosses"].shape
        mixed = self.mix(graph, {"link": own[:links], "demand": own[links : links + demands]})
        state = torch.cat([mixed["link"], mixed["demand"]]).relu().expand(steps, -1, -1)
        lead = torch.arange(1.0, steps + 1).log()[:, None, None].expand(-1, len(own), 1) / 3
        gaps = base[..., 1:3] - base[:1, :, 1:2]
        change = 0.1 * self.head(torch.cat([state, lead, gaps.tanh()], -1))
        return torch.sort(base + change).values.permute(2, 0, 1)


@dataclass(frozen=True, eq=False)
class RgcnModel:
    network: Network
    step: int
    horizon: int  # in steps

    def to_bytes(self) -> bytes:
        description = {"format": FORMAT, "step": self.step, "horizon": self.horizon}
        return pack(self.network.state_dict(), description)

    @classmethod
    def from_bytes(cls, blob: bytes) -> RgcnModel:
        tensors, description = unpack(blob)
        if description.get("format") != FORMAT:
            raise CorruptModelError("the stored model is of another format: train a new one")
        network = Network()
        network.load_state_dict(tensors)
        return cls(network.eval(), description["step"], description["horizon"])
