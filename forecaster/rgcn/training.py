"""Training on a network's own history."""

from collections.abc import Sequence

import numpy as np
import torch

from forecaster.rgcn.lessons import Lesson, lessons_from
from forecaster.rgcn.loss import Loss
from forecaster.rgcn.model import RgcnModel
from forecaster.rgcn.network import Network
from forecaster.settings import RgcnSettings
from forecaster.steady import SteadyTraffic
from gnn.training import Progress, Schedule, fit, seeded

_STEPS = 1200
_LESSONS = 12
_RATE = 5e-3
_DECAY = 0.05


def train(
    traffic: SteadyTraffic,
    horizon: int,
    settings: RgcnSettings,
    seed: int,
    warm: RgcnModel | None = None,
    progress: Progress | None = None,
) -> RgcnModel:
    """A model for `horizon` steps ahead, which starts from `warm`'s weights if it is given."""
    loads = traffic.loads
    if (measured := np.count_nonzero(np.isfinite(loads.values).any(1))) < 2:
        raise ValueError("training needs at least two bins of measured load")
    block = min(horizon, max(1, settings.block // loads.step))
    with seeded(seed):
        network = Network()
    if warm:
        network.load_state_dict(warm.network.state_dict())
    # A short history has less to teach, and is sooner learnt by heart.
    share = float(np.clip(measured * len(loads.keys) / 100_000, 0.1, 1))
    count = max(2, round(_LESSONS * share**0.5))
    lessons = lessons_from(traffic, block, count, np.random.default_rng(seed))
    steps = max(1, round(_STEPS * share**0.5 * settings.effort))
    teach(network, lessons, Schedule(steps, _RATE, _DECAY, average_last=0.3), seed, progress)
    return RgcnModel(network, loads.step, horizon, block)


def teach(
    network: Network,
    lessons: Sequence[Lesson],
    schedule: Schedule,
    seed: int,
    progress: Progress | None = None,
) -> float:
    loss = Loss()

    def batch_loss(rng: np.random.Generator) -> torch.Tensor:
        lesson = lessons[int(rng.integers(len(lessons)))]
        batch, actual = lesson.draw(rng)
        return loss(network(lesson.graph, batch), actual, batch.spread)

    return fit(network, batch_loss, schedule, seed, progress)
