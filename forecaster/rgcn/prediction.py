"""Forecasts of the loads."""

import numpy as np
import torch
from numpy.typing import NDArray

from forecaster.forecast import LEVELS, Forecast
from forecaster.rgcn.baseline import baseline
from forecaster.rgcn.graph import Graph, graph_of
from forecaster.rgcn.inputs import Inputs
from forecaster.rgcn.model import RgcnModel
from forecaster.rgcn.network import POINT
from forecaster.rgcn.past import Floats, Past
from forecaster.steady import SteadyTraffic
from netmodel.settings import DAY

_MEDIAN = LEVELS.index(0.5)
_CONTEXT = 32  # series that stand for the rest of the network when only some are wanted
_MOST_DEMANDS = 2000
_HEADROOM = np.log(10)  # no quantile is further above the most that a series has carried


def forecast(
    model: RgcnModel | None,
    traffic: SteadyTraffic,
    steps: int,
    columns: NDArray[np.bool_] | None = None,
) -> Forecast[str]:
    """The loads of `columns`, or of all, for `steps` bins from `traffic.loads.end`.

    The baseline answers where there is no model for this step, and past the model's horizon.
    """
    loads, count = traffic.loads, len(traffic.loads.keys)
    wanted = np.ones(count, np.bool_) if columns is None else columns
    keys = tuple(key for key, kept in zip(loads.keys, wanted, strict=True) if kept)
    if not keys or not steps:
        nothing = np.zeros((len(LEVELS), steps, len(keys)), np.float32)
        return Forecast(loads.end, loads.step, keys, nothing[0], nothing)
    near = min(steps, model.horizon) if model and model.step == loads.step else 0
    read = np.flatnonzero(wanted | (np.arange(count) % -(-count // _CONTEXT) == 0) & (near > 0))
    traffic = traffic.narrowed(read, _MOST_DEMANDS if near else 0)
    past = Past.of(traffic.loads.values, loads.step)
    logs = np.empty((POINT + 1, steps, len(read)), np.float32)
    if not model or steps > min(near, model.block):
        logs[:POINT] = baseline(past, steps)
        logs[POINT] = logs[_MEDIAN]
    if model and near:
        _slide(model, traffic, past, logs[:, :near])
    # The most is NaN for a series of which nothing is known, and so is then its forecast.
    values = past.restore(np.minimum(logs, np.fmax.reduce(past.logs) + np.float32(_HEADROOM)))
    values = values[..., wanted[read]]
    return Forecast(loads.end, loads.step, keys, values[POINT], values[:POINT])


def _slide(model: RgcnModel, traffic: SteadyTraffic, past: Past, logs: Floats) -> None:
    """Write the forecast over the baseline in `logs`, each block from the medians before it."""
    graph, loads = graph_of(traffic), traffic.loads.values
    flows = traffic.demands.values[-past.bins_in(3 * DAY) :]
    for first in range(0, logs.shape[1], model.block):
        part = logs[:, first : first + model.block]
        if first:
            past = Past.of(np.vstack([loads, past.restore(logs[_MEDIAN, :first])]), past.step)
            flows = np.pad(flows, [(0, model.block), (0, 0)], constant_values=np.nan)
        found = _block(model, graph, past, Past.of(flows, past.step))[:, : part.shape[1]]
        if first:
            # The network takes its own output for fact, so the baseline says how unsure to be.
            found[:POINT] = found[_MEDIAN] + part[:POINT] - part[_MEDIAN]
        found[POINT] = found[POINT].clip(found[0], found[LEVELS.index(0.9)])
        part[:] = found


def _block(model: RgcnModel, graph: Graph, past: Past, flows: Past) -> Floats:
    """[output, lead, series]."""
    inputs = Inputs.of(
        past.with_shared(), flows, np.array([len(past.logs)]), model.block, model.idle
    )
    with torch.inference_mode():
        batch = inputs.batch(np.array([0]), np.arange(model.block)[None])
        outputs: Floats = model.network(graph, batch)[:, 0].numpy().T.copy()
    return outputs
