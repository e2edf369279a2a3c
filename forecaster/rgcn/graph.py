"""The relations between links and demands."""

from forecaster.steady import SteadyTraffic
from gnn.graph import Relation

RELATIONS = {"crosses": "demand", "carries": "link"}


def relations(traffic: SteadyTraffic) -> dict[str, Relation]:
    demand, link = traffic.shares.nonzero()
    shape = len(traffic.demands.keys), len(traffic.loads.keys)
    crosses = Relation("demand", "link", demand, link, shape)
    return {"crosses": crosses, "carries": crosses.reversed()}
