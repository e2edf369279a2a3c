"""BGP-LS through gobmp: its topics `ls_node` and `ls_link`."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.json import Decoder as Json

from ingest.settings import Source
from ingest.sink import Decoder, Sink

Count = Annotated[int, Meta(ge=0, le=10**12)]
_DELAY_BITS = 2**24 - 1
_OVERLOAD_BIT = 0x80
_TICK = 1e-5  # seconds


class _Message(Struct):
    action: Literal["add", "del", "update"]
    igp_router_id: str = ""
    remote_igp_router_id: str = ""
    domain_id: int = 0
    protocol_id: int = 0
    area_id: str = ""
    mt_id_tlv: Any = None
    name: str = ""
    router_id: str = ""
    node_flags: dict[str, Any] | int = 0
    local_link_ip: str = ""
    remote_link_ip: str = ""
    local_link_id: Count = 0
    remote_link_id: Count = 0
    link_name: str = ""
    igp_metric: Count = 0
    max_link_bw_kbps: Count = 0  # `max_link_bw` overflows above 4.29 Gbit/s
    unidir_link_delay: Count = 0
    srlg: list[int] | None = None


_MESSAGE = Json(_Message)


def decoder(source: Source) -> Decoder:
    latest: dict[str, float] = {}

    def in_order(name: str, sink: Sink) -> float:
        """Routers' times can be zero or days old, so changes apply as the partition has them."""
        if len(latest) > sink.settings.max_series:
            latest.clear()
        latest[name] = max(sink.arrival, latest.get(name, 0) + _TICK)
        return latest[name]

    def decode(value: bytes, sink: Sink) -> None:
        said = _MESSAGE.decode(value)
        if said.igp_router_id and said.remote_igp_router_id:
            name, fields = _adjacency(said)
            sink.report("adjacency", name, in_order(name, sink), fields)
        # A router that is withdrawn keeps its name; its links go down one by one.
        elif said.igp_router_id and said.action != "del":
            name = said.igp_router_id
            sink.report("router", name, in_order(name, sink), _router(said))

    return decode


def _router(said: _Message) -> dict[str, Any]:
    flags = said.node_flags
    overload = flags.get("o_flag") if isinstance(flags, dict) else flags & _OVERLOAD_BIT
    # A LAN's pseudonode carries the name of the router that speaks for it.
    is_lan = len(said.igp_router_id.split(".")[0]) == 4 and said.igp_router_id.count(".") == 3
    names = {} if is_lan else {"host": said.name, "address": said.router_id}
    return {"overload": bool(overload), **{field: text for field, text in names.items() if text}}


def _adjacency(said: _Message) -> tuple[str, dict[str, Any]]:
    """The name leaves out who reported it, since every reporter sends its own copy."""
    topology = (
        said.mt_id_tlv.get("mt_id", 0) if isinstance(said.mt_id_tlv, dict) else said.mt_id_tlv
    )
    ids = [str(number or "") for number in (said.local_link_id, said.remote_link_id)]
    local, remote = (said.local_link_ip, said.remote_link_ip) if said.local_link_ip else ids
    ends = {"src": said.igp_router_id, "dst": said.remote_igp_router_id}
    place = said.domain_id, said.protocol_id, said.area_id, topology or 0
    optional = {
        "metric": said.igp_metric,
        "capacity_bps": 1000 * said.max_link_bw_kbps,
        "delay_ms": (said.unidir_link_delay & _DELAY_BITS) / 1000,
        # Routers use the ifIndex as the link's id.
        "interface": said.link_name or (ids[0] and f"#{ids[0]}"),
        "srlgs": list(map(str, said.srlg or ())),
        "addresses": list(filter(None, (said.local_link_ip, said.router_id))),
    }
    return " ".join(map(str, (*place, *ends.values(), local, remote))), {
        **ends,
        "local": local,
        "remote": remote,
        "topology": bool(topology),
        "up": said.action != "del",
        **{field: value for field, value in optional.items() if value},
    }
