"""Training with no labels: fit the priors to the window, then learn from simulated rounds."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from math import ceil

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from diagnoser.coverage import Coverage
from diagnoser.features import LOG_ODDS_SCALE, WIDTHS, vertex_features
from diagnoser.fitting import refit
from diagnoser.model import HIDDEN, GicModel, log_odds
from diagnoser.network import GicNetwork
from diagnoser.priors import Priors, Rates
from diagnoser.propagation import propagate
from diagnoser.rounds import Rounds, split_rounds
from diagnoser.settings import GicSettings
from diagnoser.simulation import simulate, vary, vary_probes
from gnn.layers import Features
from gnn.training import Progress, Schedule, fit, seeded
from netmodel.history import ProbeHistory

# Budgets at effort 1. A large network gives as many examples in fewer rounds.
_FIT_ROUNDS, _FIT_PROBES = 2000, 4_000_000
_SIMULATED_ROUNDS, _SIMULATED_PLACES = 3000, 400_000
_STEPS, _BATCH_PLACES = 300, 3000
_WORLD_ROUNDS = 125  # simulated under one draw of the parameters
_WARM_SHARE = 0.5
_CHECK_SHARE = 0.2
# Each share of the correction, and its handicap: our own simulation flatters the whole of it.
_TRUSTS = {1.0: 1.01, 0.5: 1.0, 0.3: 1.0, 0.15: 1.0, 0.0: 1.0}
_LEAST_SIMULATED_RATE = 0.004
_LEARNING_RATE = 0.015


def train(
    history: ProbeHistory,
    settings: GicSettings,
    seed: int,
    warm: GicModel | None = None,
    progress: Progress | None = None,
) -> GicModel:
    """With no usable probe, the result answers as `warm` does, or as no model does."""
    with seeded(seed):
        network = deepcopy(warm.network) if warm else GicNetwork(WIDTHS, HIDDEN)
    priors = warm.priors if warm else Priors()
    count = min(_FIT_ROUNDS, _FIT_PROBES // (len(history.sent.keys) + 1)) * settings.effort
    spans = list(split_rounds(history, history.sent.end - max(300, int(count)) * history.sent.step))
    if not spans:
        return GicModel(priors, network)

    window = [span[part] for span in spans for part in span.chunks()]
    # Loss levels and noise settle on a part of the window; the rates need all of it.
    sample = window[:: ceil(sum(map(len, window)) / 400)]
    for rounds in (sample, window) if warm else (sample, sample, sample, window):
        priors = refit(rounds, priors)

    effort = settings.effort * (_WARM_SHARE if warm else 1)
    like = max(spans, key=lambda span: np.count_nonzero(span.sent))
    features, labels = _examples(like, priors, effort, np.random.default_rng(seed))
    schedule = Schedule(ceil(_STEPS * effort), _LEARNING_RATE * min(1, effort))
    _learn(network, like.coverage, features, labels, schedule, seed, progress)
    return GicModel(priors, network)


def _examples(
    like: Rounds, priors: Priors, effort: float, rng: np.random.Generator
) -> tuple[Features, Features]:
    """Simulated rounds, in worlds that stray from the fitted one by different amounts.

    Propagation is never told a world's true parameters, so GIC learns how far to trust it.
    """
    rounds = ceil(effort * min(_SIMULATED_ROUNDS, _SIMULATED_PLACES / like.coverage.places))
    size = min(_WORLD_ROUNDS, ceil(rounds / 8))
    # A window with no congestion in it would leave nothing to learn from.
    if priors.links.usual < _LEAST_SIMULATED_RATE:
        priors = replace(priors, links=Rates(_LEAST_SIMULATED_RATE))
    features, labels = [], []
    for world in range(ceil(rounds / size)):
        probes, told = like[(rng.integers(len(like)) + np.arange(size)) % len(like)], priors
        if world % 4 == 1:
            probes, told = vary_probes(probes, rng), vary(priors, 1.0, rng)
        drawn = simulate(probes, vary(told, rng.uniform(0, 0.5), rng), rng)
        features.append(vertex_features(drawn.rounds, told, propagate(drawn.rounds, told)))
        labels.append({"link": torch.tensor(drawn.lossy.T), "node": torch.tensor(drawn.node.T)})
    return _join(features), _join(labels)


def _join(parts: Sequence[Features]) -> Features:
    return {kind: torch.cat([part[kind] for part in parts], 1).float() for kind in WIDTHS}


def _learn(
    network: GicNetwork,
    coverage: Coverage,
    features: Features,
    labels: Features,
    schedule: Schedule,
    seed: int,
    progress: Progress | None,
) -> None:
    truth = torch.cat([labels[kind] for kind in WIDTHS])
    size = min(48, ceil(_BATCH_PLACES / coverage.places))

    taught = ceil(truth.shape[1] * (1 - _CHECK_SHARE))

    def answers(batch: torch.Tensor | slice) -> torch.Tensor:
        found = log_odds(network, coverage, {kind: features[kind][:, batch] for kind in WIDTHS})
        return torch.cat([found[kind] for kind in WIDTHS])

    def batch_loss(rng: np.random.Generator) -> torch.Tensor:
        batch = torch.from_numpy(rng.integers(taught, size=size))
        return binary_cross_entropy_with_logits(answers(batch), truth[:, batch])

    fit(network, batch_loss, schedule, seed, progress)

    # Long episodes make few independent examples, and a network can learn their accidents. So its
    # corrections count only as far as they help in worlds that it has not seen.
    with torch.no_grad():
        plain = LOG_ODDS_SCALE * torch.cat([features[kind][:, taught:, 0] for kind in WIDTHS])
        change, right = answers(slice(taught, None)) - plain, truth[:, taught:]
        errors = {t: float(((plain + t * change).sigmoid() - right).norm()) for t in _TRUSTS}
        trust = min(_TRUSTS, key=lambda t: _TRUSTS[t] * errors[t])
        for weight in network.heads.parameters():
            weight.mul_(trust)
