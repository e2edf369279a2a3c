"""The parameters of the Bayesian network: node -> link -> route, with noisy OR."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from diagnoser.coverage import Coverage, Floats
from diagnoser.levels import HEALTHY_LEVELS, LOSSY_LEVELS


@dataclass(frozen=True)
class Rates:
    """How often each cause of one kind is present."""

    usual: float  # for a name that the window did not show
    by_name: dict[str, float] = field(default_factory=dict)

    def of(self, names: tuple[str, ...]) -> Floats:
        return np.array([self.by_name.get(name, self.usual) for name in names])


@dataclass(frozen=True)
class Priors:
    """The defaults are broad, and serve until there is a window to fit to."""

    links: Rates = Rates(0.01)
    nodes: Rates = Rates(0.003)
    responders: Rates = Rates(0.0005)
    # The weights of the loss levels.
    healthy: tuple[float, ...] = (0.45, 0.45, 0.08, 0.02)
    lossy: tuple[float, ...] = (
        0.11,
        0.13,
        0.13,
        0.13,
        0.12,
        0.1,
        0.08,
        0.07,
        0.05,
        0.03,
        0.02,
        0.03,
    )
    # The relative variance of a link's loss between the routes that cross it.
    spread: float = 0.05
    # The share of probes that keep to one of their equal-cost paths, as a single flow does.
    pinned: float = 0.5
    # The chance that a cause keeps its state into the next round instead of being drawn afresh.
    persistence: float = 0.0
    # How likely each counter `Reading` after UNKNOWN is, on a healthy link and on a lossy one.
    healthy_readings: tuple[float, ...] = (0.6, 0.35, 0.04, 0.007, 0.003)
    lossy_readings: tuple[float, ...] = (0.1, 0.2, 0.3, 0.3, 0.1)

    def node_rates(self, coverage: Coverage) -> Floats:
        return self.nodes.of(coverage.nodes)

    def place_rates(self, coverage: Coverage) -> Floats:
        """[place]: the chance of loss by the place's own cause."""
        return np.append(self.links.of(coverage.links), self.responders.of(coverage.responders))

    @property
    def reading_odds(self) -> Floats:
        """[reading]: the likelihood ratio in favour of loss."""
        return np.append(1.0, np.divide(self.lossy_readings, self.healthy_readings))

    @property
    def background(self) -> float:
        """The mean loss of a healthy link."""
        return float(HEALTHY_LEVELS @ self.healthy)

    @property
    def typical_loss(self) -> float:
        """The geometric mean loss of a lossy link."""
        return float(np.exp(np.log(LOSSY_LEVELS) @ self.lossy))
