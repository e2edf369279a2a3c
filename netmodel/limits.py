"""When a link counts as congested: the `[congestion]` table."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from netmodel.hops import working_capacity
from netmodel.settings import MINUTE, Period, Section
from netmodel.topology import Link, Role, Topology

CLEARED = 0.9  # of the threshold: an alert holds until the load is below this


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
        return _thresholds(self, topology, tuple(series)).copy()

    def utilization_of(self, link: Link) -> float:
        rule = next((rule for rule in reversed(self.overrides) if rule.matches(link)), None)
        if rule and not rule.enabled:
            return np.inf
        return (rule.utilization if rule else None) or self.utilization


@lru_cache(maxsize=64)
def _thresholds(
    settings: CongestionSettings, topology: Topology, series: tuple[str, ...]
) -> NDArray[np.float64]:
    links = map(topology.link_of_series.get, series)
    limit = np.array([settings.utilization_of(link) if link else np.nan for link in links])
    return np.where(np.isinf(limit), limit, limit * capacities(topology, series))


@lru_cache(maxsize=64)
def capacities(topology: Topology, series: tuple[str, ...]) -> NDArray[np.float64]:
    """Bit/s for each series, with a bundle cut to its working members. NaN where unknown."""
    by_link = np.r_[working_capacity(topology), np.nan]
    links = map(topology.link_of_series.get, series)
    found = by_link[[topology.link_index[link.name] if link else -1 for link in links]]
    return np.where(found > 0, found, np.nan)


def sustained(values: NDArray[np.floating], bins: int) -> NDArray[np.floating]:
    """[first bin, ...]: the level that is held for `bins` bins in a row. A gap gives NaN."""
    count = max(1, len(values) - bins + 1)
    held: NDArray[np.floating] = np.minimum.reduce(
        [values[shift : shift + count] for shift in range(min(bins, len(values)))]
    )
    return held
