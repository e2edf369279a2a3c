"""What can be measured, and how samples of it become one value a bin."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from graphstore.database import Store

Samples = NDArray[Any]  # structured, as `Measure.dtype` says


@dataclass(frozen=True)
class Measure:
    """`mean`, `rate` (a second, of a counter) and `total` count a sample once however often it
    arrives. `sum` counts every arrival, since identical flows can be real."""

    reduction: Literal["mean", "rate", "total", "sum"]
    per_probe_round: bool = False

    @property
    def dtype(self) -> np.dtype[Any]:
        """The packing of `inbox.samples`. Counters do not fit a float."""
        value = "<u8" if self.reduction == "rate" else "<f8"
        return np.dtype([("series", "<i4"), ("time", "<f8"), ("value", value)])

    def step(self, store: Store) -> int:
        return store.probe_round if self.per_probe_round else store.step


MEASURES = {
    # Keyed by (device, interface), or by ("", link).
    "bps": Measure("mean"),
    "utilization": Measure("mean"),
    "out_octets": Measure("rate"),
    "in_octets": Measure("rate"),
    "discards": Measure("rate"),
    "errors": Measure("rate"),
    # Keyed by (src, dst).
    "flow_bytes": Measure("sum"),
    # The same bytes keyed by (seconds,): how long after their bin's end they had arrived.
    "flow_lag": Measure("sum"),
    # Keyed by (src, dst, "one-way" or "round-trip", *path).
    "sent": Measure("total", per_probe_round=True),
    "received": Measure("total", per_probe_round=True),
    "rtt_ms": Measure("mean", per_probe_round=True),
}
