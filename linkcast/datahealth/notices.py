"""Data that is used, but that something casts doubt on."""

from collections.abc import Iterator

import numpy as np

from graphstore import ports
from graphstore.series.measures import MEASURES
from graphstore.view import View
from linkcast.datahealth.findings import Notice, active, lately
from netmodel.limits import capacities, sustained
from netmodel.rates import bit_rate

_REPAIRS = {
    "flow times": (
        "flows had times that cannot be true, and were placed at their collection",
        "check the exporter's clock and time zone, and the collector's version",
    ),
    "negative delay": (
        "results had a one-way delay below zero, so only their loss was kept",
        "synchronise the clocks of the two hosts",
    ),
}
_OVER, _FOR_BINS = 1.05, 3  # a load this far over capacity for this long is no rounding


def repair_notices(view: View) -> Iterator[Notice]:
    for series, count in active(view, "repairs"):
        fault, who = series.key
        problem, fix = _REPAIRS.get(fault, (f"records were repaired: {fault}", ""))
        yield Notice(who, f"{count:,.0f} {problem}", fix)


def capacity_notices(view: View) -> Iterator[Notice]:
    loads, join, identity = view.loads(*lately(view)), view.load_join, view.identity
    sizes = capacities(view.topology, loads.keys)
    held = np.nan_to_num(sustained(loads.values, _FOR_BINS)).max(0, initial=0)
    fix = "correct its `capacity_bps`"
    for column in np.flatnonzero(held > _OVER * sizes):
        problem = f"it carries {bit_rate(held[column])}, over its {bit_rate(sizes[column])}"
        yield Notice(loads.keys[column], f"suspect capacity: {problem}", fix)
    for name, place in identity.place_of_link.items():
        speed, stated = (
            ports.speed(identity, place),
            view.topology.link_of_series[name].capacity_bps,
        )
        if speed and stated and speed < stated:
            problem = f"its port runs at {bit_rate(speed)}, under the stated {bit_rate(stated)}"
            yield Notice(name, f"suspect capacity: {problem}", fix)
    for layer in join.layers:
        if MEASURES[layer.measure].wraps:
            for column in layer.targets[view.wraps_too_fast(layer, join.keys)]:
                if np.isnan(loads.values[:, column]).all():
                    problem = "its 32-bit counter can wrap between polls, so it gives no rate"
                    yield Notice(join.keys[column], problem, "poll ifHCInOctets and ifHCOutOctets")
