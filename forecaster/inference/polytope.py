"""The metrics that agree with what is known of the paths.

"This path is shorter than that one" is linear in the metrics, so those that agree form a cone.
A linear program finds a point in it, and random walks show how much it leaves open.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import null_space
from scipy.optimize import linprog

from forecaster.inference.arrays import Flags, Floats

_MARGIN = 0.01  # of a typical metric
_PRIOR_WEIGHT = 0.003  # against a certain finding, which has weight 1
_WALK_STEPS = 6000


@dataclass(frozen=True, eq=False)
class Findings:
    """`rows @ metrics` is 0 where `tied`, and positive elsewhere. `weight` is the confidence."""

    rows: sparse.csr_array
    tied: Flags
    weight: Floats

    @classmethod
    def join(cls, parts: Sequence[Findings]) -> Findings:
        """Together, each finding once."""
        rows = sparse.vstack([part.rows for part in parts], "csr")
        tied = np.concatenate([part.tied for part in parts])
        weight = np.concatenate([part.weight for part in parts])
        signature = np.round(rows @ np.sqrt(np.arange(2.0, rows.shape[1] + 2) + np.pi) + tied, 9)
        order = np.argsort(-weight, kind="stable")
        kept = order[np.unique(signature[order], return_index=True)[1]]
        return cls(rows[kept], tied[kept], weight[kept])


@dataclass(frozen=True, eq=False)
class Prior:
    """Metrics are `spans @ free`, with `free` near `centre`: very near, where it is `stated`."""

    spans: sparse.csr_array
    centre: Floats
    stated: Flags

    def nearest(self, findings: Findings) -> Floats:
        """The free values that break the fewest findings, and then stay nearest the centre."""
        size, tied = len(self.centre), findings.tied
        rows = findings.rows @ self.spans @ sparse.diags_array(self.centre / np.median(self.centre))
        rows = sparse.vstack([rows, -rows[tied]], "csr")
        margin = np.r_[np.where(tied, 0, _MARGIN), np.zeros(tied.sum())]
        # The unknowns: how far each value rises and falls, as a share of its centre, then slacks.
        ones = np.ones((1, size))
        bounds = sparse.block_array(
            [[-rows, rows, -sparse.eye_array(len(margin))], [-ones, ones, None]], format="csr"
        )
        limits = np.r_[rows.sum(1) - margin, 0.2 * size]  # all falling to zero is no answer
        costs = np.r_[np.full(2 * size, _PRIOR_WEIGHT), findings.weight, findings.weight[tied]]
        most = np.r_[np.full(size, 1e3), np.full(size, 0.99), np.full(len(margin), np.inf)]
        result = linprog(costs, bounds, limits, bounds=np.c_[np.zeros(len(most)), most])
        if result.x is None:
            return self.centre
        free = self.centre * (1 + result.x[:size] - result.x[size : 2 * size])
        return np.asarray(self._keeping_ties(findings, free) @ free)

    def _keeping_ties(self, findings: Findings, free: Floats) -> Floats:
        """The projection that makes exact every tie that `free` has to the solver's precision."""
        rows = findings.rows[findings.tied] @ self.spans
        held = rows[abs(rows @ free) < 1e-6 * np.median(free)]
        if not held.shape[0]:
            return np.eye(len(free))
        basis = null_space((held.T @ held).toarray(), rcond=1e-10)
        return np.asarray(basis @ basis.T)

    def walk(
        self, findings: Findings, start: Floats, count: int, rng: np.random.Generator
    ) -> Floats:
        """[walk, free]: Metropolis samples of the prior, within the findings that `start` meets."""
        project = self._keeping_ties(findings, start)
        rows = findings.rows[~findings.tied] @ self.spans
        rows = rows[rows @ start > 1e-6 * np.median(start)]
        free = np.tile(start, (count, 1))
        room, density = np.tile(rows @ start, (count, 1)), self._log_density(free)
        for step in range(_WALK_STEPS):
            direction = project[step % len(start)]
            rate = rows @ direction
            touched = np.flatnonzero(abs(rate) > 1e-12)
            length = self.centre[step % len(start)] * 10 ** rng.uniform(-1.3, 0, count)
            length = (length * rng.standard_normal(count))[:, None]
            moved, left = free + length * direction, room[:, touched] + length * rate[touched]
            then = self._log_density(np.maximum(moved, 1e-300))
            taken = (left > 0).all(1) & (moved > 1e-3 * self.centre).all(1)
            taken &= then - density > np.log(rng.random(count))
            free[taken], density[taken] = moved[taken], then[taken]
            room[np.ix_(taken, touched)] = left[taken]
        return free @ project

    def _log_density(self, free: Floats) -> Floats:
        """Log-normal of unknown width; Cauchy about stated metrics, which are right or far off."""
        logs = np.log(free / self.centre)
        loose, firm = logs[:, ~self.stated], logs[:, self.stated]
        width = -(loose.shape[1] + 4) / 2 * np.log(4 * 0.6**2 + (loose**2).sum(1))
        return np.asarray(width - np.log1p((firm / 0.02) ** 2).sum(1) - logs.sum(1))
