"""The RGCN traffic forecaster, and the statistical baseline that answers until it is trained."""

from forecaster.rgcn.model import RgcnModel
from forecaster.rgcn.prediction import forecast
from forecaster.rgcn.training import train

__all__ = ["RgcnModel", "forecast", "train"]
