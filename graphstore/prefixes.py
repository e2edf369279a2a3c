"""Longest prefix match, as a binary search over disjoint address ranges."""

from bisect import bisect_right
from collections.abc import Iterable
from ipaddress import ip_network
from socket import AF_INET, AF_INET6, inet_ntop, inet_pton

_MAPPED = bytes(10) + b"\xff\xff"  # how an IPv6 socket writes an IPv4 peer


def pack(address: str) -> bytes:
    """4 or 16 bytes, or none for text that is no address."""
    try:
        if ":" in address:
            return inet_pton(AF_INET6, address).removeprefix(_MAPPED)
        return inet_pton(AF_INET, address)
    except (OSError, ValueError):
        return b""


def unpack(packed: bytes) -> str:
    family = {4: AF_INET, 16: AF_INET6}.get(len(packed))
    return inet_ntop(family, packed).removeprefix("::ffff:") if family else ""


class PrefixTable:
    """Default routes are held apart: they say where traffic goes, not whose an address is."""

    def __init__(self, prefixes: Iterable[tuple[str, str]]) -> None:
        """From pairs of prefix and node."""
        self.default: dict[int, str] = {}  # by the length of an address
        nested: dict[int, list[tuple[int, int, str]]] = {4: [], 16: []}
        for prefix, node in prefixes:
            network = ip_network(prefix)
            size, first = network.max_prefixlen // 8, int(network.network_address)
            if network.prefixlen:
                count = 1 << network.max_prefixlen - network.prefixlen
                nested[size].append((first, first + count, node))
            else:
                self.default[size] = node
        self._ranges = {size: _flatten(spans, size) for size, spans in nested.items()}

    def owner(self, packed: bytes) -> str:
        """The node of the longest prefix, bar a default route, that holds this address, or ""."""
        starts, nodes = self._ranges[len(packed)]
        return nodes[bisect_right(starts, packed) - 1]

    def route(self, first: bytes, last: bytes) -> str | None:
        """The node to which all addresses from `first` to `last` go, if there is just one."""
        starts, nodes = self._ranges[len(first)]
        place = bisect_right(starts, first)
        if place != bisect_right(starts, last):
            return None
        return nodes[place - 1] or self.default.get(len(first))


def _flatten(spans: list[tuple[int, int, str]], size: int) -> tuple[list[bytes], list[str]]:
    """Where each run of addresses with one owner starts, and that owner."""
    space = 256**size
    owners, around = {0: ""}, [(space + 1, "")]  # `around` holds the prefixes still open
    for first, end, node in [*sorted(spans, key=lambda s: (s[0], -s[1])), (space, space, "")]:
        while around[-1][0] <= first:
            closed, _ = around.pop()
            owners[closed] = around[-1][1]
        owners[first] = node
        around.append((end, node))
    starts: list[bytes] = []
    nodes: list[str] = []
    for start, node in owners.items():
        if start < space and nodes[-1:] != [node]:
            starts.append(start.to_bytes(size))
            nodes.append(node)
    return starts, nodes
