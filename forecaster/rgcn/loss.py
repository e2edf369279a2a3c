"""Pinball loss for the quantiles, and for the point the 90th percentile of its relative error."""

import math
from dataclasses import dataclass

import torch

from forecaster.forecast import LEVELS
from forecaster.rgcn.network import POINT

_LEVELS = torch.tensor(LEVELS)
_SOFTNESS = 0.2  # of the edges of the band, as a share of half its width
_POINT_WEIGHT = 2.0


@dataclass
class Loss:
    """A percentile has no useful gradient, but it falls when fewer errors pass it.

    So `tolerance` follows the 90th percentile of the point's relative error, and the point pays a
    smoothed count of the errors beyond it.
    """

    tolerance: float = 0.4

    def __call__(
        self, outputs: torch.Tensor, actual: torch.Tensor, spread: torch.Tensor
    ) -> torch.Tensor:
        """In logs; `outputs` has one more axis than `actual`, whose gaps count for nothing."""
        seen = ~actual.isnan()
        errors = actual.nan_to_num()[..., None] - outputs
        over, error = errors[..., :POINT], errors[..., POINT]
        pinball = (over * (_LEVELS - (over < 0).float())).sum(-1) / spread
        if len(relative := torch.expm1(-error.detach()[seen]).abs()):
            found = float(relative.kthvalue(math.ceil(0.9 * len(relative))).values)
            self.tolerance += 0.02 * (min(max(found, 0.02), 0.85) - self.tolerance)
        low, high = -math.log1p(self.tolerance), -math.log1p(-self.tolerance)
        edge = _SOFTNESS * (high - low) / 2
        missed = torch.sigmoid((low - error) / edge) + torch.sigmoid((error - high) / edge)
        return ((pinball + _POINT_WEIGHT * missed) * seen).sum() / (seen.sum() + 1)
