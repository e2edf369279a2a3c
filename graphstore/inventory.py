"""What devices say of themselves: their ports' indexes, state and speed, and sampling rates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import TypeVar

from graphstore.facts import Fact

Port = tuple[str, str]  # (device, interface or `#ifIndex`), or ("", link)
Value = TypeVar("Value")
KINDS = ("device", "port", "sampler")


def fact_name(device: str, part: str) -> str:
    """Of a device's port or sampler. No name holds a tab."""
    return f"{device}\t{part}"


@dataclass
class PortState:
    up: bool | None = None
    up_changed_at: float = -inf
    speed: float | None = None  # bit/s
    speed_is_narrow: bool = True  # it came from the 32-bit ifSpeed, which any other replaces
    speeds: set[float] = field(default_factory=set)  # all that it has had
    bundle: str | None = None


class Inventory:
    """Keyed by names as telemetry spells them; `Identity` relates those to the topology."""

    def __init__(self) -> None:
        self.version = 0  # rises when names come to mean something else
        self.names: dict[str, str] = {}  # another name of a device, such as its sysName
        self.ports: dict[Port, PortState] = defaultdict(PortState)
        # What held from which time: the interface of each `#ifIndex`, and each sampler's rate.
        self.indexes: dict[Port, list[tuple[float, str]]] = defaultdict(list)
        self.rates: dict[Port, list[tuple[float, float]]] = defaultdict(list)

    def apply(self, fact: Fact) -> None:
        device, _, part = fact.name.partition("\t")
        said = fact.fields
        if fact.kind == "device":
            self.names[device] = said["name"]
        elif fact.kind == "sampler":
            self.rates[device, part].append((fact.time, said["rate"]))
        else:
            known = (device, part) in self.ports
            if not self._apply_to_port(device, part, fact) and known:
                return
        self.version += 1

    def _apply_to_port(self, device: str, interface: str, fact: Fact) -> bool:
        """Returns whether more than its state and speed changed."""
        port, said = self.ports[device, interface], fact.fields
        if said.get("up", port.up) != port.up:
            port.up, port.up_changed_at = said["up"], fact.time
        if "speed" in said:
            port.speed, port.speed_is_narrow = said["speed"], False
        elif port.speed_is_narrow:
            port.speed = said.get("narrow_speed", port.speed)
        if port.speed:
            port.speeds.add(port.speed)
        moved = said.get("bundle", port.bundle) != port.bundle
        port.bundle = said.get("bundle", port.bundle)
        if "index" in said:
            named = self.indexes[device, f"#{said['index']}"]
            if not named or named[-1][1] != interface:
                named.append((fact.time, interface))
                return True
        return bool(moved)


def spans(changes: Sequence[tuple[float, Value]]) -> Iterator[tuple[float, float, Value]]:
    """(since, until, value) for ordered changes. The first also stands for all earlier times."""
    since, held = -inf, changes[0][1]
    for time, value in changes:
        if value != held:
            yield since, time, held
            since, held = time, value
    yield since, inf, held
