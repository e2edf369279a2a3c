"""Debian's nfacctd, fed NetFlow on loopback, writing to the test broker."""

import os
import shutil
import signal
import socket
import struct
import subprocess
import time

import numpy as np
import pytest

from graphstore import rejected
from ingest import sampling
from tests.conftest import require
from tests.support.broker import free_port
from tests.support.collectors import on, settings_for
from tests.support.records import STEP, ingest, native, view_at
from tests.support.waiting import wait_for

CONFIG = """
nfacctd_ip: 127.0.0.1
nfacctd_port: {port}
plugins: kafka
aggregate: peer_src_ip,peer_dst_ip,in_iface,out_iface,dst_host,sampling_rate,sampling_direction
kafka_broker_host: 127.0.0.1
kafka_broker_port: {broker}
kafka_topic: {topic}
kafka_refresh_time: 1
kafka_history: 1m
kafka_multi_values: 8192
"""


def netflow_v5(now, *flows):
    """Sampled 1 in 100. Each flow is its destination and bytes, over the last ten seconds."""
    uptime = 500_000
    packet = struct.pack(">HHIIIIBBH", 5, len(flows), uptime, now, 0, 1, 0, 0, 100)
    for dst, size in flows:
        addresses = b"".join(map(socket.inet_aton, ("198.51.100.7", dst, "0.0.0.0")))
        packet += addresses + struct.pack(">HHIIII", 9, 1, 2, size, uptime - 10_000, uptime)
        packet += struct.pack(">HHxBBBHHBBxx", 443, 50_000, 0, 6, 0, 0, 0, 24, 24)
    return packet


def test_nfacctd_in_another_time_zone_gives_the_bytes_that_were_sent(store, kafka, tmp_path):
    program = shutil.which("nfacctd", path=f"{os.environ['PATH']}:/usr/sbin")
    require(program, "pmacct: run scripts/install-test-tools.sh")
    port, topic, log = free_port(), kafka.topic("pmacct"), tmp_path / "log"
    config = tmp_path / "nfacctd.conf"
    config.write_text(CONFIG.format(port=port, broker=kafka.brokers.split(":")[1], topic=topic))
    with kafka.admin() as admin:
        admin.create_topics([topic])
    with log.open("w") as output:
        daemon = subprocess.Popen(
            [program, "-f", config], stderr=output, env={"TZ": "JST-9"}, start_new_session=True
        )
    try:
        # Its plugin misses what comes before it is running.
        wait_for(lambda: log.read_text().count("Purging cache - END") > 1)
        now = int(time.time())
        with socket.socket(type=socket.SOCK_DGRAM) as router:
            flows = ("10.2.0.1", 1500), ("10.2.0.1", 500), ("10.3.0.1", 700)
            router.sendto(netflow_v5(now, *flows), ("127.0.0.1", port))
        with kafka.consumer() as consumer:
            records = wait_for(lambda: sampling.newest(consumer, topic), 60, "pmacct's records")
    finally:
        os.killpg(daemon.pid, signal.SIGKILL)
        daemon.wait()
    network = [native("topology", now, node="a", aliases=["127.0.0.1"])]
    network += [native("topology", now, node=f"n{n}", prefixes=[f"10.{n}.0.0/16"]) for n in (2, 3)]
    messages = [on("pmacct", record.timestamp / 1000, record.value) for record in records]
    ingest(store, network + messages, settings_for())
    demands = view_at(store, now + 3600).demands(now - 2 * STEP, now + STEP)
    sizes = dict(zip(demands.keys, np.nansum(demands.values, 0) * STEP / 8, strict=True))
    assert sizes == pytest.approx({("a", "n2"): 200_000, ("a", "n3"): 70_000}, rel=1e-5), records
    with store.engine.connect() as connection:
        assert not rejected.counts(connection)
    assert not view_at(store, now + 3600).window.grids["repairs"].names, records
