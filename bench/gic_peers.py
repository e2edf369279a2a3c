"""Boolean tomography: the published methods that GIC is compared with.

`crosses` is [route, link], route states are [round, route], and answers are [round, link].
"""

import numpy as np
from scipy.optimize import nnls


def suspects(crosses: np.ndarray, good: np.ndarray) -> np.ndarray:
    """The links that no good route clears."""
    return good.astype(np.float32) @ crosses == 0


def scfs(paths: list[list[int]], crosses: np.ndarray, bad: np.ndarray) -> np.ndarray:
    """Smallest consistent failure set (Duffield 2006): each bad route's first suspect link."""
    possible = suspects(crosses, ~bad)
    blamed = np.zeros_like(possible)
    for route, path in enumerate(paths):
        rounds = np.flatnonzero(bad[:, route] & possible[:, path].any(1))
        blamed[rounds, np.array(path)[possible[rounds][:, path].argmax(1)]] = True
    return blamed


def clink_priors(crosses: np.ndarray, good: np.ndarray, bad: np.ndarray) -> np.ndarray:
    """Two routes are both good only if all their links are, which is linear in logs."""
    clean, probed = good.astype(float), (good | bad).astype(float)
    pairs = np.triu_indices(len(crosses))
    together = ((clean.T @ clean + 0.5) / (probed.T @ probed + 1))[pairs]
    either = (crosses[pairs[0]] | crosses[pairs[1]]).astype(float)
    # The square system has the same solution as the tall one, and is far quicker to solve.
    root = np.linalg.cholesky(either.T @ either + 1e-6 * np.eye(crosses.shape[1]))
    weights, _ = nnls(root.T, np.linalg.solve(root, either.T @ -np.log(together)), maxiter=10**5)
    return (-np.expm1(-weights)).clip(1e-4, 0.49)


def clink(crosses: np.ndarray, priors: np.ndarray, good: np.ndarray, bad: np.ndarray) -> np.ndarray:
    """Nguyen and Thiran 2007: cover the bad routes greedily with the links likeliest to be bad."""
    worth = suspects(crosses, good) / np.log(1 / priors - 1)
    blamed, left = np.zeros(worth.shape, bool), bad.copy()
    while (gains := left.astype(np.float32) @ crosses * worth).any():
        rounds = np.flatnonzero(gains.any(1))
        best = gains[rounds].argmax(1)
        blamed[rounds, best] = True
        left[rounds] &= ~crosses.T[best]
    return blamed


class ExactPosterior:
    """The Bayesian network solved by listing every state of its links, so for small ones only."""

    def __init__(self, crosses: np.ndarray, tail: np.ndarray) -> None:
        self._tail, self._leaves = tail, np.eye(tail.max() + 1)[tail]
        self._states = (np.arange(2 ** len(tail))[:, None] >> np.arange(len(tail)) & 1).astype(
            float
        )
        self._full = (1 - self._states) @ self._leaves == 0  # [state, node]: all its links are bad
        self._bits = 2 ** np.arange(len(crosses))
        self._pattern = (self._states @ crosses.T > 0) @ self._bits

    def links(self, link: np.ndarray, node: np.ndarray, bad: np.ndarray) -> np.ndarray:
        """Each link's probability of congestion, given these priors."""
        chance, _ = self._chances(link, node)
        total, *joint = (
            np.bincount(self._pattern, chance * column, 2 * self._bits[-1])[bad @ self._bits]
            for column in (1.0, *self._states.T)
        )
        return np.transpose(joint / total)

    def fit(self, bad: np.ndarray, passes: int = 80) -> tuple[np.ndarray, np.ndarray]:
        """The link and node priors from route states alone, by expectation maximization.

        A link into a node and that node itself can fail the same routes. Only what is usual for
        each kind tells them apart, so each prior is drawn towards the mean of its kind.
        """
        counts = np.bincount(bad @ self._bits, minlength=2 * self._bits[-1])
        link, node = (np.full(size, 0.05) for size in self._leaves.shape)
        for _ in range(passes):
            chance, by_node = self._chances(link, node)
            rounds = (
                chance * counts[self._pattern] / np.bincount(self._pattern, chance)[self._pattern]
            )
            at_node = rounds @ by_node
            own = rounds @ self._states - at_node[self._tail] * (1 - link)
            link, node = ((n + 3) / (1 + 3 / (n.mean() + 0.01)) / len(bad) for n in (own, at_node))
        return link, node

    def _chances(self, link: np.ndarray, node: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each state's probability, and [state, node] each node's, given the state."""
        odds = np.log(link + 1e-12) - np.log1p(-link)
        alone = np.exp(
            self._states @ (odds[:, None] * self._leaves) + np.log1p(-link) @ self._leaves
        )
        either = node * self._full + (1 - node) * alone
        return either.prod(1), node * self._full / either
