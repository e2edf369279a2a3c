"""A model's error on rounds that it has not seen, with no labels."""

from __future__ import annotations

import numpy as np
from scipy.stats import binom

from diagnoser.coverage import Flags, Floats
from diagnoser.levels import LEVELS, state_weights
from diagnoser.model import GicModel, infer, priors_of
from diagnoser.priors import Priors
from diagnoser.rounds import BAD_LOSS, Rounds, with_context
from netmodel.history import ProbeHistory

# Few routes left test the priors; many test the inference.
_KEPT_SHARES = (0.3, 0.5, 0.7)
_MOST_PROBES = 400_000


def holdout_error(model: GicModel | None, history: ProbeHistory, since: int) -> float:
    """Hide most probes from `since` on, and score the prediction of which of them were bad.

    The result is the Brier score, which a few surprises move less than log-loss. Every model
    is asked about the same probes.
    """
    priors, sent = priors_of(model), history.sent
    since = max(since, sent.end - max(20, _MOST_PROBES // (len(sent.keys) + 1)) * sent.step)
    total, count = 0.0, 0
    for rounds, new in with_context(history, since, priors.persistence):
        draws = np.array(
            [np.random.default_rng(abs(t)).random(len(sent.keys)) for t in rounds.times]
        )
        for kept in _KEPT_SHARES:
            hidden = draws >= kept
            asked = hidden & (rounds.sent > 0) & new[:, None]
            lossy = infer(model, rounds.without(hidden)).lossy
            chance = _chance_of_bad(rounds, lossy, priors, asked)
            total += float(((chance - rounds.bad[asked]) ** 2).sum())
            count += len(chance)
    return total / max(count, 1)


def _chance_of_bad(rounds: Rounds, lossy: Floats, priors: Priors, asked: Flags) -> Floats:
    segments = rounds.coverage.segments
    # A segment's places are alternatives, and segments are taken as independent.
    of_segment = segments.members.by_column(lossy).clip(0, 1 - 1e-6)
    crosses_loss = -np.expm1(segments.shares.by_row(np.log1p(-of_segment)))[asked]
    packets, which = np.unique(rounds.sent[asked].round(), return_inverse=True)
    looks_bad = binom.sf(np.ceil(BAD_LOSS * packets) - 1, packets, -np.expm1(-LEVELS)[:, None])
    if_healthy, if_lossy, _ = state_weights(priors.healthy, priors.lossy) @ looks_bad
    chance: Floats = crosses_loss * if_lossy[which] + (1 - crosses_loss) * if_healthy[which]
    return chance
