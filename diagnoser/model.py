"""A trained GIC, and the probabilities that it gives."""

from __future__ import annotations

from dataclasses import asdict, dataclass

import msgspec
import numpy as np
import torch

from diagnoser.coverage import Coverage, Floats
from diagnoser.features import LOG_ODDS_SCALE, WIDTHS, vertex_features
from diagnoser.network import GicNetwork, build_graph
from diagnoser.priors import Priors
from diagnoser.propagation import Beliefs, propagate
from diagnoser.rounds import Rounds
from gnn.layers import Features
from gnn.weights import CorruptModelError, pack, unpack

FORMAT = 3
HIDDEN = 24


@dataclass(frozen=True, eq=False)
class GicModel:
    """Only the priors know links by name, so new links and routes need no retraining."""

    priors: Priors
    network: GicNetwork

    def to_bytes(self) -> bytes:
        return pack(self.network.state_dict(), {"format": FORMAT, "priors": asdict(self.priors)})

    @classmethod
    def from_bytes(cls, blob: bytes) -> GicModel:
        tensors, description = unpack(blob)
        if description.get("format") != FORMAT or "priors" not in description:
            raise CorruptModelError(f"the stored model is not a GIC of format {FORMAT}")
        network = GicNetwork(WIDTHS, HIDDEN)
        try:
            network.load_state_dict(tensors)
            return cls(msgspec.convert(description["priors"], Priors), network.eval())
        except (RuntimeError, msgspec.ValidationError) as error:
            raise CorruptModelError(f"the stored GIC cannot be read: {error}") from error


def log_odds(network: GicNetwork, coverage: Coverage, features: Features) -> Features:
    """The network learns what to add to the log-odds that propagation found."""
    corrections = network(build_graph(coverage), features)
    return {kind: LOG_ODDS_SCALE * features[kind][..., 0] + c for kind, c in corrections.items()}


@dataclass(frozen=True, eq=False)
class Inference:
    lossy: Floats  # [round, place]: the probability of loss by any cause
    node: Floats  # [round, node]: the probability that the node is congested
    beliefs: Beliefs


def priors_of(model: GicModel | None) -> Priors:
    return model.priors if model else Priors()


def infer(model: GicModel | None, rounds: Rounds) -> Inference:
    """With no model, propagation under the default priors answers alone."""
    beliefs = propagate(rounds, priors_of(model))
    if model is None:
        return Inference(beliefs.causes.lossy, beliefs.causes.node, beliefs)
    with torch.inference_mode():
        features = vertex_features(rounds, model.priors, beliefs)
        found = log_odds(model.network, rounds.coverage, features)
    lossy, node = (found[kind].double().sigmoid().numpy().T for kind in ("link", "node"))
    return Inference(np.maximum(lossy, rounds.coverage.leaves.by_row(node)), node, beliefs)
