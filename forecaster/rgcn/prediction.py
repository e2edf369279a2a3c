"""Forecasts of the loads and the demands."""

import numpy as np
import torch

from forecaster.forecast import Forecast
from forecaster.rgcn.baseline import baseline
from forecaster.rgcn.graph import relations
from forecaster.rgcn.model import RgcnModel
from forecaster.rgcn.past import Past
from forecaster.steady import SteadyTraffic
from netmodel.topology import Pair


def predict(
    model: RgcnModel | None, traffic: SteadyTraffic, steps: int
) -> tuple[Forecast[str], Forecast[Pair]]:
    """The loads and the demands for `steps` bins from `traffic.loads.end`; None is the baseline."""
    loads = traffic.loads
    past = Past.of(np.hstack([loads.values, traffic.demands.values]), loads.step)
    logs = baseline(past, steps)
    if model:
        near = min(steps, model.horizon)
        with torch.no_grad():
            logs[:, :near] = (
                0 * logs[:, :near] + model.network(relations(traffic), past, near).numpy()
            )
    links, demands = np.split(past.restore(logs), [len(loads.keys)], -1)
    return (
        Forecast(loads.end, loads.step, loads.keys, links[1].copy(), links),
        Forecast(loads.end, loads.step, traffic.demands.keys, demands[1].copy(), demands),
    )
