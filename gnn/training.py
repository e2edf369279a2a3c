"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import distributed, nn

Progress = Callable[[int, int], None]  # steps done, steps in all


class DivergedError(ArithmeticError):
    """The loss stopped being a finite number."""


@dataclass(frozen=True)
class Schedule:
    """Counted in steps, never in seconds, so that a seed gives the same model on a busy machine."""

    steps: int
    learning_rate: float = 3e-3
    weight_decay: float = 0.0
    anneal: bool = True  # a short warm-up, then a cosine down to zero
    average_last: float = 0.0  # the share of the steps whose weights are averaged into the result

    def rate(self, step: int) -> float:
        if not self.anneal:
            return self.learning_rate
        warm_up = min(1.0, (step + 1) / (0.05 * self.steps))
        return self.learning_rate * warm_up * (1 + math.cos(math.pi * step / self.steps)) / 2


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make torch's draws, such as initial weights, repeatable inside the block."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


def fit(
    module: nn.Module,
    batch_loss: Callable[[np.random.Generator], torch.Tensor],
    schedule: Schedule,
    seed: int,
    progress: Progress | None = None,
) -> float:
    """Train `module` in place with AdamW, and return the mean loss of the last tenth of the steps.

    `batch_loss` draws a batch with the generator it is given. In a process group each worker draws
    its own batches and gradients are averaged, so N workers take 1/N of the steps each.
    """
    rank, workers = 0, 1
    if distributed.is_initialized():
        rank, workers = distributed.get_rank(), distributed.get_world_size()
    steps, rng = -(-schedule.steps // workers), np.random.default_rng([seed, rank])
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, weight_decay=schedule.weight_decay, fused=True)
    mean, averaged, losses = [weight.detach().clone() for weight in weights], 0, []
    module.train()
    with seeded(seed + rank):
        for step in range(steps):
            optimizer.param_groups[0]["lr"] = schedule.rate(step * workers)
            optimizer.zero_grad()
            loss = batch_loss(rng)
            losses.append(loss.item())
            if not math.isfinite(losses[-1]):
                raise DivergedError(f"the loss was {losses[-1]} at step {step + 1} of {steps}")
            torch.autograd.backward(loss)
            if workers > 1:
                _average_gradients(weights, workers)
            nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
            optimizer.step()
            if steps - step <= max(1, schedule.average_last * steps):
                averaged += 1
                torch._foreach_lerp_(mean, [weight.detach() for weight in weights], 1 / averaged)
            if progress:
                progress(step + 1, steps)
    for weight, value in zip(weights, mean, strict=True):
        weight.data.copy_(value)
    module.eval()
    return float(np.mean(losses[-max(1, steps // 10) :]))


def _average_gradients(weights: list[nn.Parameter], workers: int) -> None:
    gradients = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
    flat = nn.utils.parameters_to_vector(gradients)
    distributed.all_reduce(flat)
    for weight, part in zip(
        weights, (flat / workers).split([w.numel() for w in weights]), strict=True
    ):
        weight.grad = part.view_as(weight)
