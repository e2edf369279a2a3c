"""Training on a network's own history."""

import math
from importlib.resources import files

import numpy as np

from forecaster.rgcn.lessons import lessons_from, teach
from forecaster.rgcn.model import RgcnModel
from forecaster.rgcn.network import Network
from forecaster.rgcn.past import SLOT
from forecaster.settings import RgcnSettings
from forecaster.steady import SteadyTraffic
from gnn.training import Progress, Schedule
from netmodel.settings import DAY

_STEPS = 50, 3000  # the fewest and the most
_LESSONS, _RATE = 12, 4e-3  # for a full history


def pretrained() -> Network:
    return RgcnModel.from_bytes((files(__package__) / "pretrained.bin").read_bytes()).network


def train(
    traffic: SteadyTraffic,
    horizon: int,
    settings: RgcnSettings,
    seed: int,
    warm: RgcnModel | None = None,
    progress: Progress | None = None,
) -> RgcnModel:
    """A model for `horizon` steps ahead, which also builds on `warm` if it is given."""
    loads = traffic.loads
    if (measured := np.count_nonzero(np.isfinite(loads.values).any(1))) < 2:
        raise ValueError("training needs at least two bins of measured load")
    block = min(horizon, max(1, settings.block // loads.step))
    network = pretrained()
    if warm:
        # Only halfway, or daily trainings on much the same window would add up to one far too long.
        for weight, learnt in zip(network.parameters(), warm.network.parameters(), strict=True):
            weight.data.lerp_(learnt.data, 0.5)
    # A short history must not undo what is known of days and weeks.
    seconds = measured * loads.step
    share = float(np.clip(seconds / (10 * DAY), 0.1, 1))
    count, rng = max(2, round(_LESSONS * share)), np.random.default_rng(seed)
    lessons = lessons_from(traffic, block, settings.idle_bps, count, rng)
    # More steps than the data supports only learn it by heart.
    examples = len(loads.keys) * seconds / max(loads.step, SLOT)
    steps = math.ceil(settings.effort * np.clip(5 * math.sqrt(examples), *_STEPS))
    teach(network, lessons, Schedule(steps, _RATE * share, 0.05, average_last=0.3), seed, progress)
    return RgcnModel(network, loads.step, horizon, block, settings.idle_bps)
