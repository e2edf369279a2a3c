"""Messages as collectors write them, with all the fields that they really carry."""

import json
from datetime import UTC, datetime
from socket import inet_aton

from ingest.recording import Message
from ingest.settings import IngestSettings, Source
from linkcast.settings import Settings
from tests.support.records import STEP, T0, ingest, link, native, view_at

FORMATS = [
    "goflow2",
    "pmacct",
    "telegraf",
    "gnmic",
    "prometheus",
    "atlas",
    "mtr",
    "pscheduler",
    "gobmp",
    "netjson",
]
A, B, C = "192.0.2.1", "192.0.2.2", "192.0.2.3"


def compact(value):
    return json.dumps(value, separators=(",", ":")).encode()


def stamp(time, form="%Y-%m-%dT%H:%M:%SZ"):
    return datetime.fromtimestamp(time, UTC).strftime(form)


def goflow2(end, size=1500, seconds=60, exporter=A, hop=C, dst="203.0.113.9", **fields):
    start, end = int((end - seconds) * 10**9), int(end * 10**9)
    head = {"type": "IPFIX", "time_received_ns": end + 10**9, "sequence_num": end % 99_991}
    flow = {
        "sampling_rate": 1000,
        "sampler_address": exporter,
        "time_flow_start_ns": start,
        "time_flow_end_ns": end,
        "bytes": size,
        "packets": 1 + size // 1400,
        "src_addr": "198.51.100.7",
        "dst_addr": dst,
        "etype": "IPv4",
        "proto": "TCP",
        "src_port": 443,
        "dst_port": 1024 + size % 60_000,
        "in_if": 9,
        "out_if": 1,
        **dict.fromkeys(("src_mac", "dst_mac"), "00:00:00:00:00:00"),
        **dict.fromkeys(
            ["src_vlan", "dst_vlan", "vlan_id", "ip_tos", "forwarding_status", "ip_ttl"], 0
        ),
        **dict.fromkeys(["ip_flags", "tcp_flags", "icmp_type", "icmp_code", "ipv6_flow_label"], 0),
        "fragment_id": 0,
        "fragment_offset": 0,
        "src_as": 64_496,
        "dst_as": 64_497,
        "next_hop": "192.0.2.201",
        "next_hop_as": 0,
        "src_net": "198.51.100.0/24",
        "dst_net": "203.0.113.0/24",
        "bgp_next_hop": hop,
        **{
            name: [] for name in ["bgp_communities", "as_path", "mpls_ttl", "mpls_label", "mpls_ip"]
        },
        "observation_domain_id": 256,
        "observation_point_id": 0,
    }
    return compact(head | flow | fields)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def goflow2_protobuf(end, size=1500, exporter=A, hop=C, dst="203.0.113.9", v1=False, in_if=9):
    times = {2: end + 1, 38: end - 60, 5: end}
    if not v1:
        times = {110: (end + 1) * 10**9, 111: (end - 60) * 10**9, 112: end * 10**9, 38: 2}
    numbers = {1: 4, 3: 1000, 4: end % 99_991, 9: size, 10: 1, 18: in_if, 19: 1, 20: 6, 21: 443}
    numbers |= {22: 1024 + size % 60_000, 30: 2048, 14: 64_496, 15: 64_497, 16: 24, 17: 24} | times
    addresses = {6: "198.51.100.7", 7: dst, 11: exporter, 12: "192.0.2.201", 100: hop}
    return b"".join(varint(n << 3) + varint(value) for n, value in numbers.items()) + b"".join(
        varint(n << 3 | 2) + b"\4" + inet_aton(text) for n, text in addresses.items() if text
    )


def framed(message):
    return varint(len(message)) + message


def pmacct(start, size=1500, exporter=A, hop=C, zone=0, **fields):
    inserted, updated = (stamp(t + zone, "%Y-%m-%d %H:%M:%S") for t in (start, start + 61))
    ends = {"event_type": "purge", "peer_ip_src": exporter, "peer_ip_dst": hop}
    ports = {"iface_in": 9, "iface_out": 1, "sampling_rate": 1000}
    stamps = {"stamp_inserted": inserted, "stamp_updated": updated, "packets": 1, "bytes": size}
    return json.dumps(ends | ports | stamps | fields).encode()


def line(name, tags, time, **fields):
    def written(value):
        return json.dumps(value) + ("u" if isinstance(value, int) else "")

    head = ",".join([name, *(f"{tag}={value}" for tag, value in tags.items())])
    body = ",".join(f"{field}={written(value)}" for field, value in fields.items())
    return f"{head} {body} {int(time * 10**9)}\n".encode()


def telegraf_json(name, tags, time, **fields):
    return compact({"fields": fields, "name": name, "tags": tags, "timestamp": time})


def snmp(time, port="et-0/0/1", index=1, device=A, form=line, **fields):
    tags = {"agent_host": device, "host": "collector", "ifIndex": str(index), "ifName": port}
    return form("interface", tags, time, **fields)


def netflow(time, version="IPFIX", name="netflow", exporter=A, **fields):
    return line(name, {"source": exporter, "version": version}, time, **fields)


def gnmic(time, port="et-0/0/1", device=A, unit=10**9, **leaves):
    tags = {"source": f"{device}:57400", "interface_name": port, "subscription-name": "ports"}
    path = "/openconfig-interfaces:interfaces/interface/state/counters/"
    event = {"name": "ports", "timestamp": int(time * unit), "tags": tags}
    return compact([event | {"values": {path + k.replace("_", "-"): v}} for k, v in leaves.items()])


def prometheus(time, name, value, instance=A, **labels):
    labels = {"__name__": name, "instance": instance, "job": "snmp", **labels}
    return compact({"labels": labels, "name": name, "timestamp": stamp(time), "value": str(value)})


def atlas(time, kind="ping", probe=7, **fields):
    ends = {"prb_id": probe, "from": A, "dst_addr": C, "timestamp": time, "lts": 20}
    return compact({"type": kind, "fw": 5080, "msm_id": 1} | ends | fields)


def mtr(*hubs, src="a"):
    """Each hub is its host, its loss in per cent and its delay."""
    rows = [
        {"count": n + 1, "host": host, "Loss%": loss, "Snt": 10, "Last": ms, "Avg": ms, "Best": ms}
        for n, (host, loss, ms) in enumerate(hubs)
    ]
    run = {"src": src, "dst": C, "tos": 0, "tests": "10", "psize": "64"}
    return json.dumps({"report": {"mtr": run, "hubs": rows}}, indent=2).encode()


def pscheduler(time, kind, result, source=A, dest=C):
    test = {"type": kind, "spec": {"source": source, "dest": dest}}
    return compact({"schedule": {"start": stamp(time)}, "test": test, "result": result})


def gobmp(router, remote=None, action="add", **fields):
    ends = {"igp_router_id": f"0000.0000.{router:04}"}
    if remote:
        ends["remote_igp_router_id"] = f"0000.0000.{remote:04}"
        ends |= {
            "local_link_ip": f"10.{router}.{remote}.1",
            "remote_link_ip": f"10.{remote}.{router}.1",
        }
    head = {"action": action, "router_ip": A, "timestamp": "1970-01-01T00:00:00Z", "protocol_id": 2}
    return compact(head | {"area_id": "0" if remote else "49.0001"} | ends | fields)


def netjson(*links):
    nodes = [{"id": end} for end in sorted({end for *ends, _ in links for end in ends})]
    edges = [{"source": src, "target": dst, "cost": cost} for src, dst, cost in links]
    head = {"type": "NetworkGraph", "protocol": "OLSR", "version": "0.9", "metric": "ETX"}
    return compact(head | {"nodes": nodes, "links": edges})


def on(topic, arrival, value):
    """Each format has the topic of its name."""
    return Message(topic, round(1000 * arrival), None, value)


def settings_for(limits=None, **options):
    sources = [Source(topic=name, format=name, **options) for name in FORMATS]
    return Settings(sources=sources, ingest=IngestSettings(**limits or {}))


def aliases(time=T0):
    pairs = zip("abc", (A, B, C), strict=True)
    return [native("topology", time, node=node, aliases=[address]) for node, address in pairs]


def chain(**fields):
    """a - b - c, where port et-0/0/1 faces c and et-0/0/2 faces a."""
    ports = {"a>b": 1, "b>c": 1, "c>b": 2, "b>a": 2}
    return [link(name, interface=f"et-0/0/{port}", **fields) for name, port in ports.items()]


def seen_after(store, messages, bins=2, **options):
    ingest(store, messages, settings_for(**options))
    return view_at(store, T0 + bins * STEP + 3600)


def measured(series):
    """For each key with any value: its value by bin since T0."""
    return {
        key: found
        for key, column in zip(series.keys, series.values.T, strict=True)
        if (
            found := {
                int(time - T0) // series.step: float(f"{value:.5g}")
                for time, value in zip(series.times, column, strict=True)
                if value == value
            }
        )
    }
