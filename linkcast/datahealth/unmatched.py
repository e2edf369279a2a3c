"""Devices, ports and probe ends that the topology does not name."""

from collections import defaultdict
from collections.abc import Iterator

from graphstore.view import View
from linkcast.datahealth.findings import GIVE_ALIAS, Unmatched, active, some

_LIVE = ("bps", "utilization", "out_octets", "in_octets", "out_octets32", "in_octets32")


def unmatched_ports(view: View) -> Iterator[Unmatched]:
    """Ports that carry nothing, and members of a bundle that is a link, need no link."""
    identity = view.identity
    members = {m for place, own in identity.members.items() if identity.link(*place) for m in own}
    ports: dict[tuple[str, str], list[str]] = defaultdict(list)
    for series, _ in (found for measure in _LIVE for found in active(view, measure)):
        device, port = series.key
        *_, name = identity.interfaces(device, port)[-1]
        if identity.link(device, name) or identity.place(device, name) in members:
            continue
        if not device:
            yield Unmatched("link", name, series.topic, "add a link of this name to the topology")
        elif node := identity.device(device):
            ports[node, series.topic].append(name)
        else:
            yield Unmatched("device", device, series.topic, GIVE_ALIAS)
    for (node, topic), names in ports.items():
        fix = "if one carries a link, give it as that link's `interface`"
        if any(name.startswith("#") for name in names):
            fix += "; polling ifName with ifIndex names those that are numbers"
        yield Unmatched("interface", f"{node}: {some(names)}", topic, fix)


def unmatched_probes(view: View) -> Iterator[Unmatched]:
    for series, _ in active(view, "sent"):
        for end in series.key[:2]:
            if not view.identity.node(end):
                yield Unmatched("probe end", end, series.topic, GIVE_ALIAS)
