"""A simulated network of any size, and a store that holds its history."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

import msgspec
import networkx as nx
import numpy as np

from graphstore import facts
from graphstore.database import Lock, Store, lock, open_store
from graphstore.private import throwaway_server
from graphstore.series import bins, catalog, days
from graphstore.series.measures import MEASURES
from ingest.recording import Message
from linkcast.settings import Settings
from linkcast.simulation import provision
from netmodel.routing import route
from netmodel.settings import DAY
from netmodel.simulated import demands_over_time
from netmodel.topology import Node

DEMANDS_A_LINK = 10
PACKETS = 500
_TOPICS = {"bps": "interfaces", "flow_bytes": "flows", "sent": "probes", "received": "probes"}


class Network:
    """A small world of routers with four circuits each, and one probed route for each link."""

    def __init__(self, links: int) -> None:
        self.rng = rng = np.random.default_rng(links)
        size = links // 4
        names = [f"r{number:04}" for number in range(size)]
        graph = nx.connected_watts_strogatz_graph(size, 4, 0.2, seed=links)
        circuits = [(names[a], names[b], rng.uniform(100, 900)) for a, b in graph.edges]
        chosen = rng.choice(size * (size - 1), DEMANDS_A_LINK * links, replace=False)
        ends = np.divmod(chosen, size - 1)
        self.pairs = [(names[a], names[b + (b >= a)]) for a, b in zip(*ends, strict=True)]
        self._peak = rng.lognormal(np.log(3e8), 1, len(self.pairs))
        nodes = [Node(name, site=f"site{number // 4}") for number, name in enumerate(names)]
        self.topology = provision(nodes, circuits, self.pairs, self._peak)
        self._shares = route(self.topology, self.pairs)
        self.routes = self._shares[:links]
        self.keys = {
            "bps": [("", link.name) for link in self.topology.links],
            "flow_bytes": self.pairs,
            "sent": [(*pair, "one-way") for pair in self.pairs[:links]],
        }
        self.keys["received"] = self.keys["sent"]

    def traffic(self, start: int, end: int, step: int) -> dict[str, np.ndarray]:
        """[bin, series] of each measure."""
        demands = demands_over_time(self._peak, np.arange(start, end, step), step, self.rng)
        return {"bps": demands @ self._shares, "flow_bytes": np.rint(demands * step / 8)}

    def probes(self, rounds: int, lossy: list[int] | None = None) -> dict[str, np.ndarray]:
        """Unless the `lossy` links are given, one link in 500 loses packets in each round."""
        is_lossy = self.rng.random((rounds, self.routes.shape[1])) < (lossy is None) / 500
        is_lossy[:, lossy or []] = True
        delivered = np.exp(np.log1p(-1e-5 - 0.08 * is_lossy) @ self.routes.T)
        received = self.rng.binomial(PACKETS, delivered).astype(float)
        return {"sent": np.full_like(received, PACKETS), "received": received}

    def messages(self, time: int, step: int) -> Iterator[Message]:
        """One bin of loads and flows, as native messages."""
        values = self.traffic(time, time + step, step)
        for (_, link), bps in zip(self.keys["bps"], values["bps"][0].tolist(), strict=True):
            yield _message("interfaces", time, link=link, bps=round(bps))
        for (src, dst), size in zip(self.pairs, values["flow_bytes"][0].tolist(), strict=True):
            yield _message("flows", time, src=src, dst=dst, bytes=int(size))

    def probe_messages(self, time: float, lossy: list[int] | None = None) -> Iterator[Message]:
        received = self.probes(1, lossy)["received"][0].tolist()
        for (src, dst, _), count in zip(self.keys["sent"], received, strict=True):
            yield _message("probes", time, src=src, dst=dst, sent=PACKETS, received=int(count))

    def fill(self, store: Store, start: int, end: int, prefix: str) -> None:
        """As ingest and compaction would have left it: whole days settled, the last as bins."""
        said = [("link", link) for link in self.topology.links]
        said += [("node", node) for node in self.topology.nodes]
        with store.engine.begin() as connection:
            facts.append(
                connection, [facts.Fact(k, e.name, start, start, _fields(e)) for k, e in said]
            )
            ids = {
                measure: catalog.register(
                    connection,
                    [catalog.SeriesName(measure, k, f"{prefix}.{_TOPICS[measure]}") for k in keys],
                )
                for measure, keys in self.keys.items()
            }
        for day in range(start // DAY * DAY, end, DAY):
            first, last = max(day, start), min(day + DAY, end)
            measured = self.traffic(first, last, store.step)
            measured |= self.probes((last - first) // store.probe_round)
            with store.engine.begin() as connection:
                lock(connection, Lock.BINS)
                for measure, values in measured.items():
                    step, series = MEASURES[measure].step(store), np.array(ids[measure])
                    if last == day + DAY:
                        before = ((first - day) // step, 0), (0, 0)
                        whole = np.pad(values, before, constant_values=np.nan)
                        days.write(connection, day, ids[measure], whole)
                        continue
                    rows = zip(range(first, last, step), values, strict=True)
                    bins.append(
                        connection, [bins.Row(measure, t, "replace", series, v) for t, v in rows]
                    )


def _fields(entity: object) -> dict[str, object]:
    return {name: value for name, value in asdict(entity).items() if value and name != "name"}


def _message(topic: str, time: float, **fields: object) -> Message:
    value = msgspec.json.encode({"time": time, **fields})
    return Message(f"linkcast.{topic}", int(1000 * time), None, value)


@contextmanager
def filled_store(
    links: int, days: float = 14, end: float | None = None, **settings: object
) -> Iterator[tuple[Store, Settings, Network]]:
    """On a Postgres of its own, which the settings name. The history ends at `end`, or now."""
    with throwaway_server(options=()) as server:
        chosen = Settings(database={"url": server.url}, **settings)
        last = int((end or time.time()) // chosen.step * chosen.step)
        with open_store(server.url, chosen.step, chosen.probe_round) as store:
            network = Network(links)
            network.fill(
                store, last - chosen.bins(days * DAY) * chosen.step, last, chosen.kafka.prefix
            )
            yield store, chosen, network
