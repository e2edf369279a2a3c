"""Simulated messages of every format, for a network of 50 routers with 80 ports each."""

import random
from collections.abc import Callable
from typing import NamedTuple

from tests.support import collectors as sent
from tests.support.records import link, native

ROUTERS, PORTS = 50, 80


class Case(NamedTuple):
    kind: str
    format: str
    make: Callable[[int, int, random.Random], bytes]  # from its number and a time
    share: float = 1.0  # of the usual number of records


def address(router):
    return f"10.255.0.{router % ROUTERS + 1}"


def topology(time):
    for n in range(ROUTERS):
        prefixes = [f"10.{n}.{block}.0/24" for block in range(200)]
        yield native("topology", time, node=f"r{n}", aliases=[address(n)], prefixes=prefixes)
        for port, step in enumerate((1, -1, 7, -7)):
            yield link(f"r{n}>r{(n + step) % ROUTERS}", time, interface=f"et-0/0/{port}")


def _flow(rng):
    src, dst = rng.sample(range(ROUTERS), 2)
    host = f"10.{dst}.{rng.randrange(200)}.{rng.randrange(256)}"
    ends = {"exporter": address(src), "hop": address(dst), "dst": host}
    return {"size": rng.randrange(40, 10**6), **ends}


def _goflow2(n, time, rng, **changes):
    return sent.goflow2(time - rng.random() * 60, in_if=5 + n % 4, **_flow(rng) | changes)


def _protobuf(n, time, rng):
    return sent.framed(sent.goflow2_protobuf(time - n % 60, in_if=5 + n % 4, **_flow(rng)))


def _pmacct(n, time, rng):
    flow = _flow(rng)
    return sent.pmacct(time - 61, ip_dst=flow.pop("dst"), iface_in=5 + n % 4, **flow)


def _netflow(n, time, rng):
    flow, end = _flow(rng), 1000 * time - rng.randrange(60_000)
    fields = {"protocol": "tcp", "src": "198.51.100.7", "src_port": 443, "dst": flow["dst"]}
    fields |= {"dst_port": n % 60_000, "in_bytes": flow["size"], "in_packets": 9}
    fields |= {"flow_start_ms": end - 60_000, "flow_end_ms": end, "in_snmp": 5 + n % 4}
    fields |= {"out_snmp": 1, "bgp_next_hop": flow["hop"], "sampling_interval": 1000}
    return sent.netflow(time, exporter=flow["exporter"], **fields)


def _native_flow(n, time, rng):
    src, dst = (f"r{node}" for node in rng.sample(range(ROUTERS), 2))
    size = rng.randrange(10**9)
    return native("flows", time - 60, src=src, dst=dst, bytes=size, seconds=60).value


def _poll(n, time):
    """The device, port, ifIndex, time and count of the nth reading."""
    turn, port = divmod(n, ROUTERS * PORTS)
    count = 10**12 + (port + turn * 10) * 123_456_789
    return (
        address(port // PORTS),
        f"et-0/0/{port % PORTS}",
        port % PORTS + 1,
        time - 100 + turn,
        count,
    )


def _snmp(n, time, rng, form=sent.line):
    device, port, index, at, count = _poll(n, time)
    fields = {"ifHCInOctets": count, "ifHCOutOctets": 2 * count, "ifInErrors": 0}
    fields |= {"ifOutDiscards": 0, "ifHighSpeed": 100_000, "ifOperStatus": 1}
    return sent.snmp(at, port, index, device, form, **fields)


def _gnmi(n, time, rng):
    device, port, _, at, count = _poll(n, time)
    tags = {"name": port, "path": "/interfaces/interface/state/counters", "source": device}
    leaves = ("octets", "pkts", "unicast_pkts", "multicast_pkts", "errors", "discards")
    fields = {f"{way}_{leaf}": count for way in ("in", "out") for leaf in leaves}
    return sent.line("ifcounters", tags, at, **fields)


def _gnmic(n, time, rng):
    device, port, _, at, count = _poll(n, time)
    return sent.gnmic(at, port, device, in_octets=str(count), out_octets=str(2 * count))


def _prometheus(n, time, rng):
    device, port, index, at, count = _poll(n, time)
    return sent.prometheus(at, "ifHCOutOctets", count, device, ifName=port, ifIndex=str(index))


def _native_counters(n, time, rng):
    device, port, _, at, count = _poll(n, time)
    counts = {"in_octets": count, "out_octets": 2 * count}
    return native("interfaces", at, device=device, interface=port, **counts).value


def _ping(n, time, rng):
    counts = {"packets_transmitted": 10, "packets_received": 10, "result_code": 0}
    tags = {"host": f"r{n % ROUTERS}", "url": address(n // ROUTERS)}
    return sent.line("ping", tags, time, average_response_ms=rng.random() * 50, **counts)


def _atlas(n, time, rng):
    replies = [{"rtt": round(rng.random() * 50, 3)} for _ in range(3)]
    return sent.atlas(time, probe=n % 1000, sent=3, rcvd=3, avg=9.5, result=replies)


def _mtr(n, time, rng):
    hubs = [(address(n + hop), 0, round(rng.random() * 50, 2)) for hop in range(5)]
    return sent.mtr(*hubs, (sent.C, 0, 9), src=f"r{n % ROUTERS}")


def _pscheduler(n, time, rng):
    result = {"succeeded": True, "sent": 10, "received": 10, "mean": f"PT{rng.random():.6f}S"}
    return sent.pscheduler(time, "rtt", result, address(n), address(n // ROUTERS))


def _gobmp(n, time, rng):
    return sent.gobmp(1 + n % ROUTERS, 1 + n % 47, igp_metric=10, max_link_bw_kbps=10**8)


def _netjson(n, time, rng):
    return sent.netjson(*((f"m{node}", f"m{(node + 1) % 10}", 1) for node in range(10)))


FLOWS, COUNTERS = "goflow2 JSON", "Telegraf snmp, JSON"  # the two that Kafka Connect also reads
CASES = {
    FLOWS: Case("flows", "goflow2", _goflow2, 2),
    "goflow2 JSON, by prefix": Case("flows", "goflow2", lambda *a: _goflow2(*a, hop="")),
    "goflow2 protobuf": Case("flows", "goflow2", _protobuf),
    "pmacct": Case("flows", "pmacct", _pmacct),
    "Telegraf netflow": Case("flows", "telegraf", _netflow),
    "native flows": Case("flows", "native-flows", _native_flow),
    COUNTERS: Case("counters", "telegraf", lambda *a: _snmp(*a, sent.telegraf_json), 2),
    "Telegraf snmp, line protocol": Case("counters", "telegraf", _snmp),
    "Telegraf gnmi": Case("counters", "telegraf", _gnmi),
    "gNMIc": Case("counters", "gnmic", _gnmic),
    "Prometheus adapter": Case("counters", "prometheus", _prometheus),
    "native counters": Case("counters", "native-interfaces", _native_counters),
    "Telegraf ping": Case("probes", "telegraf", _ping, 0.6),
    "RIPE Atlas": Case("probes", "atlas", _atlas, 0.6),
    "mtr": Case("probes", "mtr", _mtr, 0.5),
    "pScheduler": Case("probes", "pscheduler", _pscheduler, 0.6),
    "gobmp": Case("topology", "gobmp", _gobmp, 0.4),
    "NetJSON, 20 links": Case("topology", "netjson", _netjson, 0.25),
}
