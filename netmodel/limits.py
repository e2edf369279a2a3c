"""When a link counts as congested: the `[congestion]` table."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from netmodel.settings import MINUTE, Period, Section
from netmodel.topology import Link, Role, Topology


class Override(Section):
    """Applies to the links that match all the selectors given. The last match wins."""

    link: str | None = None
    role: Role | None = None
    tag: str | None = None
    utilization: float | None = Field(None, gt=0, le=10)
    enabled: bool = True

    def matches(self, link: Link) -> bool:
        return (
            self.link in (None, link.name)
            and self.role in (None, link.role)
            and (self.tag is None or self.tag in link.tags)
        )


class CongestionSettings(Section):
    utilization: float = Field(0.9, gt=0, le=10)
    lasting: Period = 15 * MINUTE
    quantile: float = Field(0.9, gt=0, lt=1)
    overrides: tuple[Override, ...] = ()

    def lasting_bins(self, step: int) -> int:
        return -(-self.lasting // step)

    def thresholds(self, topology: Topology, series: Sequence[str]) -> NDArray[np.float64]:
        """Bit/s for each series: NaN where the capacity is unknown, infinite where switched off."""
        links = map(topology.link_of_series.get, series)
        return np.array([self._threshold(link) if link else np.nan for link in links], np.float64)

    def _threshold(self, link: Link) -> float:
        rule = next((rule for rule in reversed(self.overrides) if rule.matches(link)), None)
        if rule and not rule.enabled:
            return np.inf
        return ((rule and rule.utilization) or self.utilization) * (link.capacity_bps or np.nan)


def sustained(values: NDArray[np.floating], bins: int) -> NDArray[np.floating]:
    """[first bin, ...]: the level that is held for `bins` bins in a row. A gap gives NaN."""
    count = max(1, len(values) - bins + 1)
    held: NDArray[np.floating] = np.minimum.reduce(
        [values[shift : shift + count] for shift in range(min(bins, len(values)))]
    )
    return held
