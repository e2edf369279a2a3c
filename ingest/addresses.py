"""What to store in place of a flow's address: there are far too many to keep a series for each."""

from graphstore.identity import Devices
from graphstore.prefixes import pack, unpack
from ingest.index import SeriesIndex

# Addresses that no prefix holds are kept so that they can join up later, more coarsely the more
# there are: up to this many series, with this many bytes of an IPv4 and of an IPv6 address.
_DETAIL = ((3000, 4, 16), (9000, 3, 6), (12_000, 2, 4), (float("inf"), 0, 0))
_NO_HOP = ("", b"", "0.0.0.0", "::", bytes(4), bytes(16))

Address = str | bytes  # as text, or packed
Block = tuple[bytes, int]  # the first bytes of some addresses, and their whole length


class Addresses:
    """Made afresh when the nodes change."""

    def __init__(self, devices: Devices, index: SeriesIndex) -> None:
        self.devices = devices
        self._owner, self._default = devices.prefixes.owner, devices.prefixes.default
        self._own = {p: node for text, node in devices.exact.items() if (p := pack(text))}
        self._index, self._counted, self._unmatched = index, 0, 0
        self._width = {4: 4, 16: 16}

    def hop(self, address: Address) -> str:
        """A next hop that names a node, as text; else nothing."""
        text = as_text(address)
        return text if address not in _NO_HOP and self.devices.hop(text) else ""

    def egress(self, hop: Address, dst: Address) -> str | Block:
        """For a flow whose next hop names no node: a node, a block, or that next hop after all."""
        packed = pack(dst) if isinstance(dst, str) else dst
        size = len(packed)
        known = size == 4 or size == 16
        if known and (node := self._own.get(packed) or self._owner(packed)):
            return node
        # A default route would hide that a next hop lacks its alias.
        if hop not in _NO_HOP:
            return as_text(hop)
        if not known:
            return as_text(dst)
        return self._default.get(size) or (packed[: self._width[size]], size)

    def end(self, name: str) -> str:
        """Either end of a native flow, which is a node's name or an address."""
        self.recount()
        return block_name(self.egress("", name))

    def recount(self) -> None:
        """Take account of the series that are new since the last call."""
        names = self._index.names
        if self._counted != len(names):
            self._unmatched += sum(
                name.measure == "flow_bytes" and any(map(self._is_unmatched, name.key[:2]))
                for name in names[self._counted :]
            )
            self._counted = len(names)
            _, *widths = next(detail for detail in _DETAIL if self._unmatched < detail[0])
            self._width = dict(zip((4, 16), map(int, widths), strict=True))

    def _is_unmatched(self, name: str) -> bool:
        return "/" in name and not self.devices.node(name)


def as_text(address: Address) -> str:
    return address if isinstance(address, str) else unpack(address)


def block_name(egress: str | Block) -> str:
    if isinstance(egress, str):
        return egress
    first, size = egress
    return f"{unpack(first.ljust(size, bytes(1)))}/{8 * len(first)}"
