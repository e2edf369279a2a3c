"""A trained forecaster: the RGCN, and what was learnt of the network beside it."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import torch

from forecaster.inference.knowledge import Knowledge
from forecaster.inference.metrics import LearntMetrics
from forecaster.rgcn import RgcnModel
from gnn.weights import CorruptModelError, pack, unpack


@dataclass(frozen=True, eq=False)
class ForecastModel:
    network: RgcnModel
    knowledge: Knowledge = field(default_factory=Knowledge)

    def to_bytes(self) -> bytes:
        metrics, variances = self.knowledge.metrics, self.knowledge.variances
        arrays = {
            "network": np.frombuffer(self.network.to_bytes(), np.uint8),
            "variances": np.array(list(variances.values()), np.float64),
            **({"stated": metrics.stated, "guesses": metrics.guesses} if metrics else {}),
        }
        names = {"pairs": list(variances), "links": metrics.links if metrics else None}
        return pack({name: torch.tensor(array) for name, array in arrays.items()}, names)

    @classmethod
    def from_bytes(cls, blob: bytes) -> ForecastModel:
        tensors, names = unpack(blob)
        arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
        try:
            links, network = names["links"], arrays["network"].tobytes()
            metrics = links and LearntMetrics(tuple(links), arrays["stated"], arrays["guesses"])
            pairs = [(src, dst) for src, dst in names["pairs"]]
            variances = dict(zip(pairs, arrays["variances"].tolist(), strict=True))
        except (KeyError, TypeError, ValueError) as error:
            raise CorruptModelError("the stored model is of another format: train anew") from error
        return cls(RgcnModel.from_bytes(network), Knowledge(metrics or None, variances))
