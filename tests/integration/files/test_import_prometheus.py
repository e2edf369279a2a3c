"""History from a real Prometheus on loopback."""

import re
import shutil
import subprocess

import httpx
import numpy as np
import pytest

from ingest.errors import BadFileError
from ingest.files.contents import Hints
from linkcast.errors import UsageError
from linkcast.importing.sources import Options, import_prometheus
from linkcast.settings import Settings
from netmodel.settings import HOUR
from tests.conftest import require
from tests.support.records import STEP, T0, view_at
from tests.support.waiting import wait_for

END = T0 + 8 * HOUR
RESET, SILENCE = T0 + 3 * HOUR, range(T0 + 5 * HOUR, T0 + 6 * HOUR)


def exposition():
    """Port e1 sends 8 Gbit/s and receives 800 Mbit/s, with a reboot and an hour without polls."""
    polls = [time for time in range(T0 - 280, END + STEP, STEP) if time not in SILENCE]
    for name, octets in (("ifHCOutOctets", 10**9), ("ifHCInOctets", 10**8)):
        for time in polls:
            # The description changes on the way, which to Prometheus is a new series.
            labels = f'instance="a:161",ifName="e1",ifIndex="7",ifAlias="{time > T0 + HOUR}"'
            uptime = time - (RESET if time > RESET else T0 - HOUR)
            yield f"{name}{{{labels}}} {octets * uptime} {time}"
    yield from (
        f'link_mbps{{link="x"}} {(time - T0) // STEP} {time}' for time in range(T0, END + 1, STEP)
    )
    yield f'nameless{{job="j"}} 1 {T0 + STEP}'
    yield "# EOF\n"


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    require(shutil.which("prometheus"), "prometheus: run scripts/install-test-tools.sh")
    folder = tmp_path_factory.mktemp("prometheus")
    (folder / "samples").write_text("\n".join(exposition()))
    (folder / "prometheus.yml").write_text("{}")
    fill = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "samples", "data"]
    subprocess.run(fill, cwd=folder, check=True, capture_output=True)
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    flags += ["--web.listen-address=127.0.0.1:0", "--storage.tsdb.retention.time=100y"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(["prometheus", *flags], cwd=folder, stderr=log) as server,
    ):
        try:
            port = wait_for(
                lambda: re.search(r"127.0.0.1:([1-9]\d*)", (folder / "log").read_text())
            )
            wait_for(lambda: httpx.get(f"http://{port[0]}/-/ready", timeout=30).is_success)
            yield f"http://{port[0]}"
        finally:
            server.kill()


def fetch(store, url, query=None, span=(T0, END), **options):
    import_prometheus(store, Settings(), url, query, {}, span, Options(**options), END)
    return view_at(store, END).loads(T0, END)


def test_counters_give_true_rates_with_gaps_at_a_reboot_and_a_silence(store, importer, prometheus):
    importer("src,dst,interface\na,b,e1\n", T0)
    expected = np.tile([8e9, 8e8], (96, 1))
    expected[[35, *range(59, 72)]] = np.nan
    for _ in range(2):
        np.testing.assert_allclose(fetch(store, prometheus).select(["a>b", "b>a"]).values, expected)


def test_a_range_query_gives_each_bin_the_value_at_its_end(store, prometheus):
    loads = fetch(store, prometheus, "link_mbps", hints=Hints(unit=1e6))
    assert loads.select(["x"]).values[:, 0].tolist() == [1e6 * (bin_ + 1) for bin_ in range(96)]


def test_what_goes_wrong_is_named_and_the_password_is_not(store, prometheus):
    url = prometheus.replace("//", "//user:hunter2@")
    for arguments, message in [
        ((url, "rate("), "refused 'rate\\(': .*parse error"),
        ((url, "absent_metric"), "has no rates of absent_metric"),
        ((url, "nameless"), "without the labels link"),
        ((f"{url}/graph",), "answered 404 with no data"),
        ((url, None, (0, END)), "limit of ten years"),
    ]:
        with pytest.raises((BadFileError, UsageError), match=message) as raised:
            fetch(store, *arguments)
        assert "hunter2" not in str(raised.value)
