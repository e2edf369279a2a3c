"""Training with no labels: fit the priors to the window, then learn from simulated rounds."""

from __future__ import annotations

from copy import deepcopy

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from diagnoser.features import WIDTHS, vertex_features
from diagnoser.fitting import fit_priors
from diagnoser.model import HIDDEN, GicModel, log_odds
from diagnoser.network import GicNetwork
from diagnoser.priors import Priors
from diagnoser.propagation import propagate
from diagnoser.rounds import split_rounds
from diagnoser.settings import GicSettings
from diagnoser.simulation import simulate
from gnn.training import Progress, Schedule, fit, seeded
from netmodel.history import ProbeHistory


def train(
    history: ProbeHistory,
    settings: GicSettings,
    seed: int,
    warm: GicModel | None = None,
    progress: Progress | None = None,
) -> GicModel:
    window = [
        r for r in split_rounds(history, history.sent.end - 800 * history.sent.step) if r.sent.any()
    ]
    with seeded(seed):
        network = deepcopy(warm.network) if warm else GicNetwork(WIDTHS, HIDDEN)
    priors = warm.priors if warm else Priors()
    if not window:
        return GicModel(priors, network)
    priors = fit_priors(window, priors, 3)
    like, rng = max(window, key=len), np.random.default_rng(seed)
    drawn = [simulate(like, priors, rng) for _ in range(1 + int(2 * settings.effort))]
    parts = [vertex_features(d.rounds, priors, propagate(d.rounds, priors)) for d in drawn]
    features = {kind: torch.cat([p[kind] for p in parts], 1) for kind in WIDTHS}
    labels = {
        "link": torch.from_numpy(np.vstack([d.lossy for d in drawn]).T).float(),
        "node": torch.from_numpy(np.vstack([d.node for d in drawn]).T).float(),
    }

    def batch_loss(rng: np.random.Generator) -> torch.Tensor:
        batch = torch.from_numpy(rng.integers(labels["link"].shape[1], size=24))
        found = log_odds(network, like.coverage, {k: v[:, batch] for k, v in features.items()})
        return binary_cross_entropy_with_logits(
            torch.cat([found[k] for k in WIDTHS]), torch.cat([labels[k][:, batch] for k in WIDTHS])
        )

    fit(network, batch_loss, Schedule(int(300 * settings.effort) + 1, 1e-2), seed, progress)
    return GicModel(priors, network)
