"""What is already known, so that a state which every poll repeats is stored only as it changes."""

from bisect import insort
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import Any

from msgspec import Struct

from graphstore.facts import Fact
from graphstore.identity import Devices
from graphstore.topology import all_aliases
from netmodel.topology import Node

Fields = Mapping[str, Any]
_TIME = itemgetter(0)


class _Report(Struct, gc=False):
    time: float
    arrival: float
    fields: Fields


class _Entity:
    __slots__ = ("fields", "heard", "said", "time", "unsettled", "version")

    def __init__(self) -> None:
        self.said: list[tuple[float, Fields]] = []  # in order of time
        self.time = float("-inf")  # of the last of those
        self.fields: dict[str, Any] = {}  # their outcome
        self.heard: dict[tuple[str, ...], _Report] = {}  # the newest of each set of fields
        self.unsettled = False  # the batch holds a report that may change it
        self.version = 0  # rises whenever `confirms` may have come to answer otherwise

    def unsettle(self) -> None:
        self.unsettled = True
        self.version += 1

    def confirms(self, time: float, arrival: float, fields: Fields) -> bool:
        """Whether this report only says again what is known, so that hearing it is enough."""
        if self.unsettled or time < self.time or not fields.items() <= self.fields.items():
            return False
        self.hear(time, arrival, fields)
        return True

    def hear(self, time: float, arrival: float, fields: Fields) -> None:
        last = self.heard.get(shape := tuple(fields))
        if last is None:
            self.heard[shape] = _Report(time, arrival, fields)
        elif time >= last.time:
            last.time, last.arrival, last.fields = time, arrival, fields

    def at(self, time: float) -> dict[str, Any]:
        if time >= self.time:
            return self.fields
        return {k: v for since, fields in self.said if since <= time for k, v in fields.items()}

    def add(self, time: float, fields: Fields) -> bool:
        """Returns whether that was news."""
        if fields.items() <= self.at(time).items():
            return False
        self.version += 1
        insort(self.said, (time, fields), key=_TIME)
        if time >= self.time:
            self.time = time
            self.fields.update(fields)
        else:
            self.fields = {k: v for _, said in self.said for k, v in said.items()}
        return True


class Knowledge(dict[tuple[str, str], _Entity]):
    """By kind and name. It holds facts that are not yet stored, so drop it if they never are."""

    def __init__(self) -> None:
        self._changed: set[tuple[str, str]] = set()
        self._devices: Devices | None = None
        self._ends: set[str] = set()

    def __missing__(self, key: tuple[str, str]) -> _Entity:
        self[key] = _Entity()
        return self[key]

    def learn(self, fact: Fact) -> bool:
        if fact.kind == "booking" or not self[fact.kind, fact.name].add(fact.time, fact.fields):
            return False
        self._changed.add((fact.kind, fact.name))
        ends = {fact.fields[end] for end in ("src", "dst") if end in fact.fields}
        if fact.kind in ("node", "router") or (fact.kind == "link" and ends - self._ends):
            self._ends |= ends
            self._devices = None
        return True

    def news(self, reports: Iterable[Fact]) -> list[Fact]:
        """Those that change what held at their time, in whatever order they came."""
        found = []
        for report in sorted(reports, key=itemgetter(2)):
            entity = self[report.kind, report.name]
            entity.hear(report.time, report.learnt_at, report.fields)
            entity.unsettled = False
            if self.learn(report):
                found.append(report)
        # A late change, perhaps from another replica, makes news of a report that was a repeat.
        changed, self._changed = self._changed, set()
        heard = [
            Fact(kind, name, said.time, said.arrival, said.fields)
            for kind, name in sorted(changed)
            for said in self[kind, name].heard.values()
        ]
        return found + [report for report in heard if self.learn(report)]

    def forget_unheard(self, reports: Iterable[Fact]) -> None:
        """A record that was refused leaves no name behind."""
        for key in {report[:2] for report in reports}:
            if key in self and not self[key].said:
                del self[key]

    @property
    def devices(self) -> Devices:
        """The nodes as they now are. The object stays the same for as long as they do."""
        if not self._devices:
            nodes = {name: Node(name) for name in self._ends}
            for (kind, name), entity in self.items():
                said = entity.fields
                if kind == "node" and not said.get("removed"):
                    nodes[name] = Node(name, all_aliases(said), tuple(said.get("prefixes", ())))
                elif kind == "router" and "address" in said:
                    nodes.setdefault(said["address"], Node(said["address"]))
            self._devices = Devices(nodes.values(), {})
        return self._devices
