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
    wraps: bool = False  # a counter of 32 bits
    inbound: bool = False  # of what enters by a port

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
    "in_octets": Measure("rate", inbound=True),
    "discards": Measure("rate"),
    "errors": Measure("rate"),
    "in_errors": Measure("rate", inbound=True),
    "out_octets32": Measure("rate", wraps=True),
    "in_octets32": Measure("rate", wraps=True, inbound=True),
    "polls32": Measure("total"),  # readings of those two, which bound the rate that they can show
    # Zero, while a device repeats one reading with the time at which the counter last moved.
    "out_idle": Measure("mean"),
    "in_idle": Measure("mean", inbound=True),
    # Keyed by (src, dst), or by (exporter, egress, port in, "in" or "out" as it was sampled, and
    # "" if it is scaled or else "?" and its sampler's id).
    "flow_bytes": Measure("sum"),
    # Keyed by (exporter, egress, port out): one, in the hours in which flows took that way.
    "flow_exits": Measure("mean"),
    # The same bytes keyed by (seconds,): how long after their bin's end they had arrived.
    "flow_lag": Measure("sum"),
    # Keyed by (src, dst, "one-way" or "round-trip", *path).
    "sent": Measure("total", per_probe_round=True),
    "received": Measure("total", per_probe_round=True),
    "rtt_ms": Measure("mean", per_probe_round=True),
    # Imported history in bit/s, keyed like "bps" and by (src, dst). It only fills gaps.
    "imported_bps": Measure("mean"),
    "imported_in_bps": Measure("mean", inbound=True),
    "routed_bps": Measure("mean"),  # worked out from imported demands
    "imported_demand": Measure("mean"),
    # Keyed by (fault, who): records that were used, but not as they came.
    "repairs": Measure("sum"),
}
