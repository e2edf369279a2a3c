"""From the names that telemetry uses to the nodes and links of a topology."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from ipaddress import ip_network
from math import inf

from graphstore.inventory import Inventory, Port, PortState, spans
from graphstore.names import host_part, plain_device, plain_interface, unambiguous
from graphstore.prefixes import PrefixTable, pack
from netmodel.topology import Link, Node, Topology


@lru_cache(maxsize=4)
def _prefix_table(nodes: tuple[tuple[str, tuple[str, ...]], ...]) -> PrefixTable:
    return PrefixTable((prefix, name) for name, prefixes in nodes for prefix in prefixes)


class Devices:
    """Nodes by any of their names and addresses. A name that fits two nodes fits none."""

    def __init__(self, nodes: Iterable[Node], other_names: Mapping[str, str]) -> None:
        self._nodes = tuple(nodes)
        spellings = [(text, n.name) for n in self._nodes for text in (n.name, *n.aliases)]
        self.exact = unambiguous(spellings) | {node.name: node.name for node in self._nodes}
        self._plain = unambiguous((plain_device(text), name) for text, name in spellings)
        self._hosts = unambiguous((host_part(plain_device(t)), name) for t, name in spellings)
        self._other_names = {plain_device(name): other for name, other in other_names.items()}

    @cached_property
    def prefixes(self) -> PrefixTable:
        return _prefix_table(tuple((n.name, n.prefixes) for n in self._nodes if n.prefixes))

    def device(self, name: str) -> str | None:
        """The node with this name or alias, or with the other name that the device gives."""
        if node := self._named(name):
            return node
        other = self._other_names.get(plain_device(name))
        return self._named(other) if other else None

    def hop(self, name: str) -> str | None:
        """A router by one of its addresses, which may also lie in one of its prefixes."""
        if node := self.device(name):
            return node
        return (self.prefixes.owner(packed) or None) if (packed := pack(name)) else None

    def node(self, name: str) -> str | None:
        """Where traffic for this name, address or whole prefix leaves the network."""
        address, slash, length = name.partition("/")
        if slash and pack(address) and length.isdecimal() and int(length) <= 8 * len(pack(address)):
            network = ip_network(name, strict=False)
            if network.num_addresses > 1:
                return self.prefixes.route(network[0].packed, network[-1].packed)
            name = address
        if node := self.device(name):
            return node
        packed = pack(name) or pack(self._other_names.get(plain_device(name), ""))
        return self.prefixes.route(packed, packed) if packed else None

    def _named(self, name: str) -> str | None:
        if node := self.exact.get(name) or self._plain.get(plain := plain_device(name)):
            return node
        # One side may leave out the domain, but two different domains are two hosts.
        host = host_part(plain)
        return self._hosts.get(host) if host == plain else self._plain.get(host)


class Identity(Devices):
    """Adds interfaces, by name or by the `#ifIndex` that they had at some time."""

    def __init__(self, topology: Topology, inventory: Inventory) -> None:
        super().__init__(topology.nodes, inventory.names)
        self.topology, self.inventory = topology, inventory
        named = [(k.src, k.interface, k) for k in topology.links if k.interface]
        self._links = unambiguous(((src, plain_interface(name)), k) for src, name, k in named)
        self._between: dict[tuple[str | None, ...], list[Link]] = defaultdict(list)
        for link in topology.links:
            self._between[link.src, link.dst, link.circuit].append(link)

    def place(self, device: str, interface: str) -> Port:
        """One key for a port, however it is spelt."""
        return self.device(device) or device, plain_interface(interface)

    def interfaces(self, device: str, interface: str) -> list[tuple[float, float, str]]:
        """(since, until, name) of each interface that an `#ifIndex` has stood for."""
        changes = interface.startswith("#") and self._indexes.get(self.place(device, interface))
        return list(spans(changes)) if changes else [(-inf, inf, interface)]

    def link(self, device: str, interface: str) -> Link | None:
        """The link that leaves by this port. With no device, `interface` is the link's name."""
        if not device:
            return self.topology.link_of_series.get(interface)
        node, name = place = self.place(device, interface)
        if link := self._links.get(place):
            return link
        # A topology may give the ifIndex in place of the name.
        index = name if name.startswith("#") else self.index_of.get(place, "")
        return self._links.get((node, index)) or self._links.get((node, index[1:]))

    def opposite(self, link: Link) -> Link | None:
        """The other direction of a core link, if only one link can be that."""
        others = self._between.get((link.dst, link.src, link.circuit), ())
        twins = self._between[link.src, link.dst, link.circuit]
        return others[0] if len(others) == len(twins) == 1 else None

    @cached_property
    def index_of(self) -> dict[Port, str]:
        """The latest `#ifIndex` of each place."""
        given = sorted(
            (time, node, name, index)
            for (node, index), changes in self._indexes.items()
            for time, name in changes
        )
        return {(node, plain_interface(name)): index for _, node, name, index in given}

    @cached_property
    def states(self) -> dict[Port, list[PortState]]:
        """By place, from each source that reports on it."""
        found = defaultdict(list)
        for (device, interface), state in self.inventory.ports.items():
            name = self.interfaces(device, interface)[-1][2]
            found[self.place(device, name)].append(state)
        return dict(found)

    @cached_property
    def members(self) -> dict[Port, list[Port]]:
        """The places of each bundle's members, as their devices report them."""
        found = defaultdict(list)
        for (node, name), states in self.states.items():
            if bundle := next((state.bundle for state in states if state.bundle), None):
                found[node, plain_interface(bundle)].append((node, name))
        return dict(found)

    @cached_property
    def place_of_link(self) -> dict[str, Port]:
        """For each link on whose port a device has reported."""
        places = (*self.members, *self.states)
        return {link.name: place for place in places if (link := self.link(*place))}

    @cached_property
    def _indexes(self) -> dict[Port, list[tuple[float, str]]]:
        found: dict[Port, list[tuple[float, str]]] = defaultdict(list)
        spelling: dict[Port, str] = {}
        for (device, index), changes in sorted(self.inventory.indexes.items()):
            for time, name in changes:
                place = self.place(device, name)
                found[place[0], index].append((time, spelling.setdefault(place, name)))
        return {key: sorted(changes) for key, changes in found.items()}


_NOTHING = Inventory()


def identity_of(topology: Topology, inventory: Inventory | None = None) -> Identity:
    inventory = inventory or _NOTHING
    return _identity(topology, inventory, inventory.version)


@lru_cache(maxsize=4)
def _identity(topology: Topology, inventory: Inventory, version: int) -> Identity:
    return Identity(topology, inventory)
