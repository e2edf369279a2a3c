"""Pinball loss for the quantiles, and for the point the 90th percentile of its relative error."""

import math

import torch

from forecaster.forecast import LEVELS
from forecaster.rgcn.network import POINT

_LEVELS = torch.tensor(LEVELS)
_SOFTNESS = 0.2  # of the edges of the band, as a share of half its width
_POINT_WEIGHT = 2.0
_IDLE_WEIGHT = 0.03  # not zero, so that a network of small links has a point forecast too


def loss(
    outputs: torch.Tensor, actual: torch.Tensor, spread: torch.Tensor, idle: torch.Tensor
) -> torch.Tensor:
    """In logs; `outputs` has one more axis than `actual`, whose gaps count for nothing.

    A percentile has no useful gradient, but it falls when fewer errors pass it. So the point pays
    a smoothed count of the relative errors beyond the batch's 90th percentile.
    """
    seen, busy = ~actual.isnan(), actual >= idle
    errors = actual.nan_to_num()[..., None] - outputs
    over, error = errors[..., :POINT], errors[..., POINT]
    pinball = (over * (_LEVELS - (over < 0).float())).sum(-1) / spread

    tolerance = _tolerance(error.detach()[busy if busy.any() else seen])
    low, high = -math.log1p(tolerance), -math.log1p(-tolerance)
    edge = _SOFTNESS * (high - low) / 2
    missed = torch.sigmoid((low - error) / edge) + torch.sigmoid((error - high) / edge)
    return _mean(pinball, seen) + _POINT_WEIGHT * _mean(missed, busy + _IDLE_WEIGHT * seen)


def _tolerance(errors: torch.Tensor) -> float:
    relative = torch.expm1(-errors).abs()
    found = relative.kthvalue(math.ceil(0.9 * len(errors))).values if len(errors) else 0
    return min(max(float(found), 0.02), 0.85)


def _mean(values: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return (values * weights).sum() / (weights.sum() + 1)
