"""`linkcast import` and `export` as users run them: with no daemon, and beside one."""

import os
import tempfile
import time
from pathlib import Path

import polars as pl
import pytest

from tests.support import live
from tests.support.processes import Daemon, Subscriber, linkcast


def test_abilene_in_a_private_database_gives_a_forecast_and_a_verdict_at_once(shared, tmp_path):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o711)  # as root, Postgres runs as another user
        env = os.environ | {"LINKCAST_DATABASE__FOLDER": folder, "TZ": "Asia/Kolkata"}

        def run(*arguments):
            done = linkcast(*arguments, env=env, cwd=tmp_path)
            assert done.returncode == 0, done.stderr
            return done.stdout

        assert "Links: 30 added" in run("import", shared / "data/abilene", "--shift-to-now")
        run("export", "forecasts", "--out", "forecasts.csv")
        run("export", "loads", "--since", "-1d", "--out", "loads.parquet")
        assert "SAFE" in run("whatif", "--link", "DNVRng>STTLng", "--start", "+1h")
    forecast = pl.read_csv(tmp_path / "forecasts.csv").group_by("link").agg(pl.median("bps"))
    usual = pl.read_parquet(tmp_path / "loads.parquet").group_by("link").agg(pl.median("bps"))
    both = forecast.join(usual, on="link")
    assert len(both) == 30
    assert (both["bps"] / both["bps_right"]).median() == pytest.approx(1, rel=0.4)


def test_a_running_daemon_forecasts_and_trains_on_what_is_imported(write_config, kafka, tmp_path):
    config = write_config(live.SETTINGS.replace('"72s"', '"600s"'), kafka)
    rows = "".join(f"{1_700_000_000 + second},9.9G\n" for second in range(700))
    (tmp_path / "loads.csv").write_text(f"time,a>b\n{rows}")
    (tmp_path / "links.csv").write_text("src,dst,capacity\na,b,10G\n")
    with Daemon(config, "ingest", "scheduler") as daemon:
        daemon.wait_until_ready()
        with Subscriber(kafka, "forecasts") as forecasts, Subscriber(kafka, "alerts") as alerts:
            done = linkcast("import", tmp_path, "--shift-to-now", "--config", config)
            assert done.returncode == 0, done.stderr
            assert forecasts.wait_for(link="a>b")["bps"][0] == pytest.approx(9.9e9, rel=0.05)
            daemon.wait_for("training_started")
            # By then a live link as full as this, and now silent, would have paged twice.
            later = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 5))
            forecasts.wait_for(where=lambda message: message["start"] >= later)
            assert [alert for alert in alerts.read() if "a>b" in str(alert)] == []
