"""A round's route results, folded into features of the link and node vertices."""

from __future__ import annotations

import numpy as np
import torch
from scipy.special import logit

from diagnoser.coverage import Floats
from diagnoser.evidence import contradiction, regress
from diagnoser.priors import Priors
from diagnoser.propagation import Beliefs
from diagnoser.rounds import Rounds
from gnn.layers import Features

WIDTHS = {"link": 21, "node": 3}
LOG_ODDS_SCALE = 4.0


def vertex_features(rounds: Rounds, priors: Priors, beliefs: Beliefs) -> Features:
    """[vertex, round, feature]. The first feature is the scaled log-odds that GIC corrects."""
    coverage, causes, typical = rounds.coverage, beliefs.causes, priors.typical_loss
    shares = coverage.segments.shares
    packets, lost = shares.by_column(rounds.sent), shares.by_column(rounds.lost)
    residual = shares.by_column(rounds.sent * (rounds.loss - shares.by_row(beliefs.loss)))
    segment = [
        _log_odds(1 - beliefs.posterior[0]),
        np.log1p(shares.by_column(rounds.bad)) / 2,
        np.log1p(shares.by_column((rounds.sent > 0) & ~rounds.bad)) / 2,
        np.log1p(packets * typical) / 4,
        np.arcsinh(lost / (packets + 1) / typical),
        np.log1p(contradiction(rounds, priors, 0.3 * typical)) / 2,
        np.arcsinh(regress(rounds, 4) / typical * 2),
        np.arcsinh(beliefs.loss / typical * 2),
        np.arcsinh(beliefs.measured / typical * 2).clip(-3, 5),
        np.log(beliefs.variance / typical**2).clip(-12, 8) / 4,
        np.arcsinh(residual / np.sqrt(1 + lost)),
        np.log(coverage.segments.sizes),
    ]
    link: list[Floats] = [
        _log_odds(causes.lossy),
        causes.lossy,
        _log_odds(beliefs.early),
        _log_odds(beliefs.settled),
        causes.own,
        _log_odds(causes.own_prior),
        np.arcsinh(np.log(causes.odds)) / 2,
        np.log(priors.reading_odds)[rounds.readings] / 2,
        np.repeat([0.0, 1.0], [len(coverage.links), len(coverage.responders)]),
    ]
    node = [_log_odds(causes.node), causes.node, _log_odds(causes.node_prior)]
    of_segment = _stack(segment)[torch.from_numpy(coverage.segments.of_place)]
    return {"link": torch.cat([_stack(link), of_segment], -1), "node": _stack(node)}


def _log_odds(probability: Floats) -> Floats:
    scaled: Floats = logit(probability.clip(1e-6, 1 - 1e-6)) / LOG_ODDS_SCALE
    return scaled


def _stack(columns: list[Floats]) -> torch.Tensor:
    return torch.from_numpy(
        np.stack([c.T for c in np.broadcast_arrays(*columns)], axis=-1, dtype=np.float32)
    )
