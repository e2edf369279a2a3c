"""A round's route results, folded into features of the link and node vertices."""

from __future__ import annotations

import numpy as np
import torch
from scipy.special import logit

from diagnoser.coverage import Floats
from diagnoser.priors import LOSSY_LEVELS, Priors
from diagnoser.propagation import Beliefs, contradiction, regress
from diagnoser.rounds import Rounds
from gnn.layers import Features

WIDTHS = {"link": 18, "node": 3}
LOG_ODDS_SCALE = 4.0


def vertex_features(rounds: Rounds, priors: Priors, beliefs: Beliefs) -> Features:
    """[vertex, round, feature]. The first feature is the scaled log-odds that GIC corrects."""
    coverage, shares = rounds.coverage, rounds.coverage.shares
    probed, typical = rounds.sent > 0, priors.typical_loss
    is_responder = np.arange(coverage.places) >= len(coverage.links)
    link = [
        _log_odds(beliefs.lossy),
        beliefs.lossy,
        beliefs.own,
        _log_odds(beliefs.own_prior),
        np.arcsinh(np.log(beliefs.odds)) / 2,
        np.arcsinh(beliefs.loss / typical * 2),
        np.arcsinh(beliefs.alone / typical * 2).clip(-3, 5),
        np.log(beliefs.doubt / typical).clip(-6, 4) / 2,
        np.arcsinh(regress(rounds, 8) / typical * 2),
        np.log1p(rounds.bad @ shares) / 2,
        np.log1p((probed & ~rounds.bad) @ shares) / 2,
        np.log1p(contradiction(rounds, priors, LOSSY_LEVELS[0])) / 2,
        np.log1p(contradiction(rounds, priors, typical)) / 2,
        np.arcsinh((rounds.sent * rounds.loss) @ shares / (rounds.sent @ shares + 1) / typical),
        np.log1p(rounds.sent @ shares * typical) / 4,
        np.log(priors.reading_odds)[rounds.readings] / 2,
        np.arcsinh(
            (rounds.sent * (rounds.loss - beliefs.loss @ shares.T))
            @ shares
            / np.sqrt(1 + (rounds.lost) @ shares)
        ),
        np.broadcast_to(is_responder, beliefs.lossy.shape),
    ]
    node = [_log_odds(beliefs.node), beliefs.node, _log_odds(beliefs.node_prior)]
    return {"link": _stack(link), "node": _stack(node)}


def _log_odds(probability: Floats) -> Floats:
    scaled: Floats = logit(probability.clip(1e-5, 1 - 1e-5)) / LOG_ODDS_SCALE
    return scaled


def _stack(columns: list[Floats]) -> torch.Tensor:
    return torch.from_numpy(np.stack([c.T for c in columns], axis=-1, dtype=np.float32))
