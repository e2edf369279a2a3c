"""Nodes and links from what a link-state protocol floods, which names routers by number."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

Entities = Mapping[str, Mapping[str, Any]]
_OF_A_LINK = ("up", "metric", "capacity_bps", "delay_ms", "interface", "srlgs")


def interpret(routers: Entities, adjacencies: Entities) -> tuple[Entities, Entities]:
    """The fields of nodes and of links, by name. Nodes take their host names.

    One wire can be flooded in several levels and topologies, and is still one link.
    """
    names = {id_: router.get("host", id_) for id_, router in routers.items()}
    nodes: dict[str, dict[str, Any]] = defaultdict(lambda: {"aliases": set()})
    for id_, router in routers.items():
        nodes[names[id_]]["aliases"] |= {id_, router.get("address", id_)}
        nodes[names[id_]]["overload"] = router.get("overload", False)
    links = {}
    in_default_topology = {(k["src"], k["dst"]) for k in adjacencies.values() if not k["topology"]}
    # The last one stands, so one that is up does.
    for _, said in sorted(adjacencies.items(), key=lambda item: (item[1]["up"], item[0])):
        src, dst = (names.get(said[end]) or str(said[end]) for end in ("src", "dst"))
        nodes[src]["aliases"].update(said.get("addresses", ()))
        if said["topology"] and (said["src"], said["dst"]) in in_default_topology:
            continue
        ends = sorted(f"{node} {said[side]}" for node, side in ((src, "local"), (dst, "remote")))
        links[f"{src}>{dst}" + (f"@{said['local']}" if said["local"] else "")] = {
            "src": src,
            "dst": dst,
            "circuit": " - ".join(end.strip() for end in ends),
            **{field: said[field] for field in _OF_A_LINK if field in said},
        }
    return nodes, links
