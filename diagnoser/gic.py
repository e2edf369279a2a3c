"""Congested links from probe rounds: what the service calls."""

from __future__ import annotations

import numpy as np

from diagnoser.incidents import Cause, Diagnosis, Incident, Probe, describe
from diagnoser.model import GicModel, infer
from diagnoser.rounds import split_rounds
from diagnoser.training import train
from netmodel.history import ProbeHistory

__all__ = [
    "Cause",
    "Diagnosis",
    "GicModel",
    "Incident",
    "Probe",
    "diagnose",
    "holdout_error",
    "train",
]


def diagnose(model: GicModel | None, history: ProbeHistory, since: int) -> list[Diagnosis]:
    """One diagnosis for each round from `since` on that has a probe."""
    found = []
    for rounds in split_rounds(history, since):
        if rounds.sent.any():
            beliefs = infer(model, rounds)
            found += [
                describe(rounds, row, beliefs.lossy[row], beliefs.node[row], beliefs.loss[row])
                for row in np.flatnonzero(rounds.sent.any(1))
            ]
    return found


def holdout_error(model: GicModel | None, history: ProbeHistory, since: int) -> float:
    """How badly the model predicts hidden probes from the rest, from `since` on."""
    errors = [np.zeros(1)]
    for rounds in split_rounds(history, since):
        if rounds.sent.any():
            hidden = np.random.default_rng(0).random(rounds.sent.shape) < 0.5
            bad = (infer(model, rounds.without(hidden)).lossy @ rounds.coverage.shares.T).clip(0, 1)
            errors.append(((bad - rounds.bad) ** 2)[hidden & (rounds.sent > 0)])
    return float(np.concatenate(errors).mean())
