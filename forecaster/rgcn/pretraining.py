"""The weights that every training starts from, learnt on made-up networks alone.

    python -m forecaster.rgcn.pretraining > pretrained.bin

Do this after any change to the inputs or the network, and move the file beside this module.
"""

import sys

import numpy as np
import torch

from forecaster.rgcn.lessons import Lesson, teach
from forecaster.rgcn.model import RgcnModel
from forecaster.rgcn.network import Network
from forecaster.rgcn.synthetic import synthetic
from forecaster.settings import RgcnSettings
from gnn.training import Progress, Schedule, seeded
from netmodel.settings import DAY, HOUR, MINUTE

_NETWORKS, _EXAMPLES = 500, 3000
_SCHEDULE = Schedule(12_000, 4e-3, 0.05, average_last=0.1)
_IDLE = RgcnSettings().idle_bps


def pretrain(
    networks: int = _NETWORKS, schedule: Schedule = _SCHEDULE, progress: Progress | None = None
) -> RgcnModel:
    rng = np.random.default_rng(0)
    with seeded(0):
        network = Network()
    teach(network, [_lesson(rng) for _ in range(networks)], schedule, 0, progress)
    return RgcnModel(network, step=0, horizon=0, block=0, idle=_IDLE)


def _lesson(rng: np.random.Generator) -> Lesson:
    """At any usual step: a full window of history, or a service's first hours and days."""
    step = int(rng.choice([1, 5, 5, 5, 5, 15, 15, 60, 60])) * MINUTE
    full = step > MINUTE and rng.random() < 0.65
    if full:
        days = 35.0 if step == HOUR and rng.random() < 0.5 else 14.0
    else:
        days = np.exp(rng.uniform(np.log(0.8), np.log(3 if step == MINUTE else 9)))
    block = DAY if rng.random() < (0.8 if step == HOUR else 0.15) else 6 * HOUR
    traffic = synthetic(int(days * DAY / step), step, rng)
    return Lesson.of(traffic, block // step, _IDLE, _EXAMPLES, rng, ring=full)


def _report(done: int, steps: int) -> None:
    if done % 500 == 0:
        print(f"step {done:,} of {steps:,}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.stdout.buffer.write(pretrain(progress=_report).to_bytes())
