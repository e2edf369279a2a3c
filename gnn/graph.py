"""Message passing along one relation. The only module that imports DGL."""

import os

import numpy as np
import torch
from numpy.typing import ArrayLike

# Without this DGL asks for a backend and writes a file in the home folder.
os.environ["DGLBACKEND"] = "pytorch"

import dgl


class Relation:
    """Edges from vertices of the kind `source` to vertices of the kind `target`.

    Features are [vertex, ...]: a batch is one more feature axis, so one sparse product serves it.
    """

    def __init__(
        self,
        source: str,
        target: str,
        senders: ArrayLike,
        receivers: ArrayLike,
        shape: tuple[int, int],
        weights: ArrayLike | None = None,
    ) -> None:
        """`shape` counts the source and the target vertices. An edge weighs 1 without `weights`."""
        self.source, self.target, self.shape = source, target, shape
        self._ends = np.array(senders, np.int64), np.array(receivers, np.int64)
        self._graph = dgl.heterograph(
            {("from", "edge", "to"): tuple(map(torch.from_numpy, self._ends))},
            {"from": shape[0], "to": shape[1]},
        )
        self._weights = None if weights is None else np.array(weights, np.float32)
        degree = np.bincount(self._ends[1], self._weights, shape[1]).astype(np.float32)
        self._degree = torch.from_numpy(degree + (degree == 0))[:, None]

    def reversed(self) -> "Relation":
        senders, receivers = self._ends
        return Relation(
            self.target, self.source, receivers, senders, self.shape[::-1], self._weights
        )

    def sum(self, features: torch.Tensor) -> torch.Tensor:
        """The sum over each target's neighbours."""
        if not len(self._ends[0]):
            return features.new_zeros(self.shape[1], *features.shape[1:])
        flat = features.flatten(1).contiguous()
        total: torch.Tensor = (
            dgl.ops.copy_u_sum(self._graph, flat)
            if self._weights is None
            else dgl.ops.u_mul_e_sum(self._graph, flat, torch.from_numpy(self._weights)[:, None])
        )
        return total.view(-1, *features.shape[1:])

    def mean(self, features: torch.Tensor) -> torch.Tensor:
        """The mean over each target's neighbours; zero where it has none."""
        return (self.sum(features).flatten(1) / self._degree).view(-1, *features.shape[1:])
