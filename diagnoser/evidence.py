"""The lower half of the Bayesian network: what the routes say about each segment's loss."""

from __future__ import annotations

import numpy as np
import torch
from scipy import sparse

from diagnoser.coverage import Floats, Indices
from diagnoser.levels import LOSSY_LEVELS
from diagnoser.priors import Priors
from diagnoser.rounds import Rounds

# A segment is a suspect by the log of the loss it could explain, less the evidence against it.
_POSSIBLE, _LIKELY = -16.0, -6.0
_USUAL_SUSPECTS, _MOST_SUSPECTS = 40, 400


class RouteEvidence:
    """Route losses as one joint normal measurement of the segments' losses.

    Only a round's suspects get a full covariance; the others are taken one at a time. Arrays are
    [round, route] or [round, segment]. An "entry" is a suspect of a round on one of its routes.
    """

    def __init__(self, rounds: Rounds, priors: Priors, chance: Floats) -> None:
        """`chance` is a first guess at each segment's probability of loss."""
        self._priors, self._segments, self._seen = priors, rounds.coverage.segments, rounds.loss
        suspects = _suspects(rounds, priors)
        self._at = np.arange(len(rounds))[:, None], suspects

        count, routes = suspects.shape[1], len(rounds.coverage.routes)
        entries = self._segments.shares.columns[suspects.ravel()].tocoo()
        self._suspect, self._share = entries.row.astype(np.int64), entries.data
        self._route = entries.col + self._suspect // count * routes
        self._least = (self._segments.shares.rows.sum(axis=1) * priors.background)[entries.col]
        # [entry, flat covariance]: the shares of all the suspects on the entry's route.
        beside = sparse.csr_array(
            (self._share, (self._route, self._suspect % count)), (rounds.sent.size, count)
        )[self._route]
        cells = beside.indices + np.repeat(self._suspect * count, np.diff(beside.indptr))
        self._beside = sparse.csr_array(
            (beside.data, cells, beside.indptr), (len(self._route), suspects.size * count)
        )

        self._dispersion = dispersion(rounds)
        # Few packets cannot rule loss out as firmly as a count of zero would suggest.
        self._floor = 0.4 * priors.typical_loss / (1 + rounds.sent * priors.typical_loss / 20)
        hopeful = 0.3 * self._seen
        split = priors.pinned * self._segments.split.by_row(chance * priors.typical_loss**2)
        self._noise = (
            self._dispersion * (hopeful + self._floor)
            + priors.spread * hopeful * self._seen
            + split
        )
        self._spread = priors.spread + split / (self._seen + priors.typical_loss) ** 2

    def reweigh(self, loss: Floats, square: Floats) -> None:
        """A route's noise grows with its loss, so it follows the estimate and its mean square."""
        segments, priors = self._segments, self._priors
        expected, squares = segments.shares.by_row(loss), segments.squares.by_row(square)
        # A segment in doubt is given every size of loss, but a route bounds what it can have met.
        most = 3 * self._seen + priors.typical_loss
        expected, squares = np.minimum(expected, most), np.minimum(squares, most**2)
        uneven = priors.spread * squares + priors.pinned * segments.split.by_row(square)
        self._spread = uneven / (np.maximum(expected**2, squares) + 1e-12)
        self._noise = (self._noise + self._dispersion * (expected + self._floor) + uneven) / 2

    def cavities(self, precision: Floats, pull: Floats, loss: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of each segment's loss, given the normal sites of the others."""
        at, shares, weight = self._at, self._segments.shares, 1 / self._noise
        self._weight = weight.ravel()[self._route]
        joint = ((self._weight * self._share) @ self._beside).reshape(*at[1].shape, -1)
        np.einsum("bii->bi", joint)[:] += precision[at]
        self._covariance = torch.cholesky_inverse(
            torch.linalg.cholesky(torch.from_numpy(joint))
        ).mT.numpy()
        self._marginal = np.einsum("bii->bi", self._covariance)

        slope = shares.by_column(weight * (self._seen - shares.by_row(loss)))
        force = (slope + pull - precision * loss)[at]
        self._mean = loss[at] + (self._covariance @ force[..., None])[..., 0]
        fitted = loss.copy()
        fitted[at] = self._mean
        self._expected = shares.by_row(fitted)

        variance = 1 / (self._segments.squares.by_column(weight) + 1e-4)
        # The losses that fit the routes together, and each one's variance were the others known.
        self.fitted, self.alone = fitted, variance.copy()
        measured = fitted + variance * shares.by_column(weight * (self._seen - self._expected))
        variance[at] = 1 / np.maximum(1 / self._marginal - precision[at], 1e-4)
        measured[at] = variance[at] * (self._mean / self._marginal - pull[at])
        return measured, variance

    def skew(self, healthy: Floats, lossy: Floats) -> Floats:
        """The likelihood ratio of two losses of a segment that the last `cavities` leaves out.

        Counts are skewed, and their noise depends on which loss is true. So each suspect's routes
        are scored again at both losses, as overdispersed Poisson counts, with the other suspects
        making up for the change as far as they can.
        """
        seen, scale, expected, spread = (
            values.ravel()[self._route]
            for values in (self._seen, self._dispersion, self._expected, self._spread + 1e-4)
        )
        response = self._beside @ self._covariance.ravel() / self._marginal.ravel()[self._suspect]

        def gap(loss: Floats) -> Floats:
            change = (loss[self._at] - self._mean).ravel()[self._suspect]
            mean = np.maximum(expected + response * change, self._least + 1e-9)
            noise = np.log(scale + spread * mean)
            counts = seen / scale * (np.log(mean) - noise) - noise / spread
            missed: Floats = counts + self._weight * (seen - mean) ** 2 / 2
            return missed

        total = np.bincount(self._suspect, gap(lossy) - gap(healthy), self._mean.size)
        ratio = np.ones_like(healthy)
        ratio[self._at] = np.exp(total.reshape(self._mean.shape).clip(-20, 20))
        return ratio


def dispersion(rounds: Rounds) -> Floats:
    """[round, route]: counting noise, as a variance for each unit of loss. Vast if not probed."""
    loss = rounds.loss + 1e-9
    per_unit: Floats = np.expm1(loss) / loss / (rounds.sent + 1e-6)
    return per_unit


def contradiction(rounds: Rounds, priors: Priors, level: float) -> Floats:
    """[round, segment]: the log-likelihood that the cleaner routes hold against this much loss."""
    expected = level * rounds.sent + 1e-9
    lost = np.minimum(rounds.lost, expected)
    deviance = expected - lost + lost * np.log(lost / expected + 1e-12)
    against = np.maximum(deviance, 0) / (1 + priors.spread * expected / 2)
    return rounds.coverage.segments.certain.by_column(against)


def regress(rounds: Rounds, steps: int) -> Floats:
    """[round, segment]: non-negative losses that add up to the routes' (Richardson-Lucy steps)."""
    shares = rounds.coverage.segments.shares
    exposure, lost = shares.by_column(rounds.sent) + 1e-9, rounds.sent * rounds.loss
    loss = np.ones_like(exposure)
    for _ in range(steps):
        loss *= shares.by_column(lost / (shares.by_row(loss) + 1e-9)) / exposure
    return loss


def _suspects(rounds: Rounds, priors: Priors) -> Indices:
    """[round, suspect]: the segments most able to explain each round's loss."""
    score = np.log(regress(rounds, 3) + 1e-8) - contradiction(rounds, priors, LOSSY_LEVELS[0])
    possible, likely = (int((score > least).sum(1).max()) for least in (_POSSIBLE, _LIKELY))
    count = min(max(1, likely, min(possible, _USUAL_SUSPECTS + likely // 4)), _MOST_SUSPECTS)
    return np.argpartition(-score, count - 1, axis=1)[:, :count]
