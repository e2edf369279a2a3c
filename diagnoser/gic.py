"""Congested links from probe rounds: what the service calls."""

from __future__ import annotations

import numpy as np

from diagnoser.holdout import holdout_error
from diagnoser.incidents import Cause, Diagnosis, Incident, Probe, describe
from diagnoser.model import GicModel, infer, priors_of
from diagnoser.rounds import with_context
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
    """One diagnosis for each round from `since` on that has a probe; earlier ones are context."""
    found = []
    for rounds, new in with_context(history, since, priors_of(model).persistence):
        if rows := np.flatnonzero(new & rounds.sent.any(1)).tolist():
            inference = infer(model, rounds)
            found += [describe(rounds, inference, row) for row in rows]
    return found
