"""An incident kept as a regression test. Copy this folder, and put your own recording in it.

incident.jsonl is made up: ams>fra fills and drops packets for half an hour, and later the
counters of par>fra stop.
"""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def test_the_incident_raises_the_expected_alerts(tmp_path):
    command = [
        *(sys.executable, "-m", "linkcast", "replay", HERE / "incident.jsonl"),
        *("--config", HERE / "linkcast.toml"),
        *("--expect", HERE / "expected.toml"),
        *("--out", tmp_path),
    ]
    replay = subprocess.run(command, capture_output=True, text=True, check=False)
    assert replay.returncode == 0, replay.stdout + replay.stderr
