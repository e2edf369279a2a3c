"""Training on a network's own history."""

import numpy as np
import torch

from forecaster.forecast import LEVELS
from forecaster.rgcn.graph import relations
from forecaster.rgcn.model import Network, RgcnModel
from forecaster.rgcn.past import Past
from forecaster.settings import RgcnSettings
from forecaster.steady import SteadyTraffic
from gnn.training import Progress, Schedule, fit, seeded


def train(
    traffic: SteadyTraffic,
    horizon: int,
    settings: RgcnSettings,
    seed: int,
    warm: RgcnModel | None = None,
    progress: Progress | None = None,
) -> RgcnModel:
    """A model for `horizon` steps ahead, which starts from `warm`'s weights if it is given."""
    values, step = np.hstack([traffic.loads.values, traffic.demands.values]), traffic.loads.step
    graph, levels = relations(traffic), torch.tensor(LEVELS)[:, None, None]
    with seeded(seed):
        network = Network()
    if warm:
        network.load_state_dict(warm.network.state_dict())

    def loss(rng: np.random.Generator) -> torch.Tensor:
        origin = rng.integers(len(values) // 2, len(values))
        past, actual = Past.of(values[:origin], step), values[origin : origin + horizon]
        logs = torch.from_numpy(np.log(actual + past.floor))
        error = (logs - network(graph, past, len(actual))).nan_to_num()
        return torch.maximum(levels * error, (levels - 1) * error).mean()

    fit(network, loss, Schedule(max(1, round(60 * settings.effort))), seed, progress)
    return RgcnModel(network, step, horizon)
