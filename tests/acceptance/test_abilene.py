"""Real Abilene traffic through the broker into the running daemon, five minutes to two seconds."""

import subprocess
from datetime import datetime

import numpy as np
import pytest

from bench import datasets
from ingest.recording import write
from linkcast.scorecard import read_stream
from netmodel.routing import route
from tests.support.processes import LINKCAST, Daemon, Subscriber, linkcast
from tests.support.records import T0, link, native

STEP, PAST_BINS, LIVE_BINS = 2, 130, 90
SQUEEZED_AT = PAST_BINS + 4
SETTINGS = """
step = "2s"
[forecast]
horizon = "24s"
[training]
window = "4m"
[congestion]
lasting = "6s"
[rgcn]
effort = 0.05
[gic]
effort = 0.05
"""


def telemetry(history, squeezed):
    """The loads and flows are real. One link loses capacity, and simulated probes feel it."""
    network, loads, flows = history.timeline.at(0), history.loads, history.demands
    crosses = route(network, flows.keys)[:, [network.link_index[squeezed]]].toarray().ravel() > 0
    capacity = float(loads.values[SQUEEZED_AT : PAST_BINS + LIVE_BINS, loads.index[squeezed]].min())
    yield from (link(k.name, capacity_bps=k.capacity_bps, metric=k.metric) for k in network.links)
    for n in range(PAST_BINS + LIVE_BINS):
        span = T0 + n * STEP, T0 + (n + 1) * STEP
        if n == SQUEEZED_AT:
            yield native("topology", span[0], link=squeezed, capacity_bps=capacity)
        for name, bps in zip(loads.keys, loads.values[n].tolist(), strict=True):
            yield native("interfaces", *span, link=name, bps=bps)
        for (src, dst), bps, hit in zip(flows.keys, flows.values[n].tolist(), crosses, strict=True):
            ends = {"src": src, "dst": dst}
            yield native("flows", *span, **ends, bytes=bps * STEP / 8, seconds=STEP)
            if n >= PAST_BINS:
                received = 190 if hit and n >= SQUEEZED_AT else 200
                yield native("probes", *span, **ends, sent=200, received=received)


def about(alerts, kinds):
    return sorted((a["alert"], a["state"], a["labels"]) for a in alerts if a["alert"] in kinds)


@pytest.mark.usefixtures("shared")
def test_the_daemon_forecasts_and_alerts_and_a_recording_repeats_it(kafka, write_config, tmp_path):
    history, config = datasets.history("abilene", "2004-05-10", 1), write_config(SETTINGS, kafka)
    usual = np.median(history.loads.values[:PAST_BINS], 0)
    busiest = history.loads.keys[usual.argmax()]
    recording, kinds = tmp_path / "abilene.parquet", ("congestion_measured", "congestion_diagnosed")
    messages = telemetry(history, busiest)
    write(recording, (m._replace(topic=kafka.topic(m.topic.split(".")[1])) for m in messages))

    with (
        Daemon(config) as daemon,
        Subscriber(kafka, "alerts") as alerts,
        Subscriber(kafka, "forecasts") as forecasts,
        subprocess.Popen(
            [LINKCAST, "play", recording, "--live", f"{LIVE_BINS * STEP}s", "--config", config]
        ) as player,
    ):
        try:
            fired = [alerts.wait_for(alert=kind, state="firing") for kind in kinds]
            forecast = forecasts.wait_for(150, link=busiest, where=lambda m: "rgcn" in m["model"])
            live = about(alerts.read(), kinds)
            assert daemon.stop() == 0
        finally:
            player.terminate()
    assert [alert["labels"]["link"] for alert in fired] == [busiest, busiest]
    assert {message["link"] for message in forecasts.messages} == set(history.loads.keys)
    assert len(forecast["bps"]) == 12
    assert np.median(forecast["bps"]) == pytest.approx(usual.max(), rel=0.5)

    first = min(datetime.fromisoformat(alert["started_at"]) for alert in fired).timestamp()
    since = datetime.fromtimestamp(first - 3 * STEP).astimezone().isoformat()
    incident, out = tmp_path / "incident.parquet", tmp_path / "out"
    for command in (
        ("record", incident, "--from", since, "--with-state"),
        ("replay", incident, "--out", out),
    ):
        done = linkcast(*command, "--config", config)
        assert done.returncode == 0, done.stderr
    assert about(read_stream(out, "alerts"), kinds) == live
