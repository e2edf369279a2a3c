"""From the names that telemetry uses to the nodes and links of a topology."""

from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address, ip_network

from netmodel.topology import Link, Topology


class Identity:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._nodes = {alias: node.name for node in topology.nodes for alias in node.aliases}
        self._nodes |= {node.name: node.name for node in topology.nodes}
        self._ports = {(k.src, k.interface): k for k in topology.links if k.interface}
        self._between: dict[tuple[str | None, str | None], list[Link]] = defaultdict(list)
        for link in topology.links:
            self._between[link.src, link.dst].append(link)
        # By (IP version, host bits), longest prefix first: network number to node.
        prefixes: dict[tuple[int, int], dict[int, str]] = defaultdict(dict)
        for node in topology.nodes:
            for network in map(ip_network, node.prefixes):
                host_bits = network.max_prefixlen - network.prefixlen
                number = int(network.network_address) >> host_bits
                prefixes[network.version, host_bits][number] = node.name
        self._prefixes = sorted(prefixes.items())

    def node(self, name: str) -> str | None:
        """The node with this name or alias, or else the longest prefix that holds this address."""
        if name in self._nodes or not self._prefixes:
            return self._nodes.get(name)
        with suppress(ValueError):
            address = ip_address(name)
            for (version, host_bits), nodes in self._prefixes:
                if version == address.version and (node := nodes.get(int(address) >> host_bits)):
                    return node
        return None

    def link(self, device: str, interface: str) -> Link | None:
        """The link that leaves by this port. With no device, `interface` is the link's name."""
        if device:
            return self._ports.get((self._nodes.get(device, device), interface))
        return self._topology.link_of_series.get(interface)

    def opposite(self, link: Link) -> Link | None:
        """The other direction of a core link, if only one link can be that."""
        others = [
            k for k in self._between.get((link.dst, link.src), ()) if k.circuit == link.circuit
        ]
        twins = [k for k in self._between[link.src, link.dst] if k.circuit == link.circuit]
        return others[0] if len(others) == len(twins) == 1 else None


identity_of = lru_cache(maxsize=8)(Identity)
