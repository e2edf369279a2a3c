"""Flow records as routers export them: sampled, by ifIndex, and timed by the router's clock."""

from array import array
from typing import TYPE_CHECKING, Any

from graphstore.ingress import LOCAL
from graphstore.inventory import fact_name
from graphstore.names import plain_device
from ingest.addresses import Address, Block, as_text, block_name
from ingest.flows import MOST_BYTES, bad_size
from ingest.settings import Source
from netmodel.settings import DAY, HOUR

if TYPE_CHECKING:
    from ingest.sink import Sink

_ITSELF, _SEVERAL = 2**30 - 1, 2**31  # sFlow's ifIndexes for the device, and for many outputs
_MOST_REMEMBERED = 500_000


class Exports:
    """Nearly all the work is done once for each way through a router, and remembered."""

    def __init__(self, sink: "Sink") -> None:
        self.rows = array("d")  # flat: series, start, end, collected, bytes, arrival
        self._sink = sink
        self._hops: dict[Address, str] = {}
        self._ways: dict[tuple[Any, ...], tuple[int, float]] = {}  # series and scale
        self._rates: set[tuple[str, str, float]] = set()
        self._forget_at = 0.0

    def add(
        self,
        source: Source,
        exporter: Address,
        port_in: int | str,
        port_out: int | str,
        sampled_leaving: bool,
        rate: float | str,
        next_hop: Address,
        dst: Address,
        start: float,
        end: float,
        collected: float,
        size: float,
    ) -> None:
        """A port is an ifIndex or a name. `rate` is 1 in N, or else 0 or the id of the sampler.

        `next_hop` is BGP's. Times are epoch numbers in any unit, or 0 if unknown. `size` is in
        bytes, before scaling.
        """
        arrival = self._sink.arrival
        if not 0 < self._forget_at - arrival < DAY:
            self.forget()
            self._forget_at = (arrival // HOUR + 1) * HOUR
        egress: str | Block | None = self._hops.get(next_hop)
        if egress is None:
            egress = self._hops[next_hop] = self._sink.addresses.hop(next_hop)
        if not egress:
            egress = self._sink.addresses.egress(next_hop, dst)
        way = source.topic, exporter, port_in, port_out, sampled_leaving, rate, egress
        series, scale = self._ways.get(way) or self._learn(source, way)
        size *= scale
        if not 0 <= size <= MOST_BYTES:
            raise bad_size(size)
        self.rows.fromlist([series, start, end, collected, size, arrival])

    def sampler(self, exporter: str, sampler: str, rate: float) -> None:
        """What an options record says: it scales that sampler's flows, earlier ones too."""
        self._note_rate(plain_device(exporter), f"?{sampler}", rate)

    def forget(self) -> None:
        self._hops.clear()
        self._ways.clear()
        self._rates.clear()

    def _learn(self, source: Source, way: tuple[Any, ...]) -> tuple[int, float]:
        _, address, index_in, index_out, sampled_leaving, rate, block = way
        sink, exporter, egress = self._sink, plain_device(as_text(address)), block_name(block)
        port_in, port_out = _port(index_in), _port(index_out)
        stated = not isinstance(rate, str) and rate > 0
        scale = rate if stated else source.sampling_rate
        overrides = {plain_device(name): n for name, n in source.sampling_rates.items()}
        sampled_at = port_out if sampled_leaving else port_in
        scale = overrides.get(exporter + sampled_at) or overrides.get(exporter) or scale
        scaling = "" if scale else f"?{rate if isinstance(rate, str) else ''}"
        direction = "out" if sampled_leaving else "in"
        series = sink.index["flow_bytes", exporter, egress, port_in, direction, scaling]
        if stated and not sampled_leaving:
            self._note_rate(exporter, port_in, rate)
        if port_out not in ("", LOCAL):
            sink.gauge("flow_exits", (exporter, egress, port_out), sink.arrival, 1)
        sink.addresses.recount()
        if len(self._ways) + len(self._hops) > _MOST_REMEMBERED:
            self.forget()
        self._ways[way] = series, scale or 1
        return self._ways[way]

    def _note_rate(self, exporter: str, sampler: str, rate: float) -> None:
        if not 0 < rate < 2**32:
            raise ValueError("the sampling rate is impossible")
        if (exporter, sampler, rate) not in self._rates or sampler.startswith("?"):
            name = fact_name(exporter, sampler)
            self._sink.report("sampler", name, self._sink.arrival, {"rate": rate})
            self._rates.add((exporter, sampler, rate))


def _port(port: int | str) -> str:
    if isinstance(port, str):
        return port
    port = int(port)
    return LOCAL if port == _ITSELF else f"#{port}" if 0 < port < _SEVERAL else ""
