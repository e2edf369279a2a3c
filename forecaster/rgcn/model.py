"""A trained network, and its form as bytes."""

from __future__ import annotations

from dataclasses import dataclass

from forecaster.rgcn.network import Network
from gnn.weights import CorruptModelError, pack, unpack

FORMAT = 3


@dataclass(frozen=True, eq=False)
class RgcnModel:
    network: Network
    step: int
    horizon: int  # in steps
    block: int  # steps forecast at once
    idle: float  # the point forecast aims at the loads above this

    def to_bytes(self) -> bytes:
        sizes = {"step": self.step, "horizon": self.horizon, "block": self.block, "idle": self.idle}
        return pack(self.network.state_dict(), {"format": FORMAT, **sizes})

    @classmethod
    def from_bytes(cls, blob: bytes) -> RgcnModel:
        tensors, description = unpack(blob)
        if description.pop("format", None) != FORMAT:
            raise CorruptModelError("the stored model is of another format: train a new one")
        network = Network()
        network.load_state_dict(tensors)
        return cls(network.eval(), **description)
