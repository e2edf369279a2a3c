"""A lasting shift in simulated traffic, through the whole pipeline."""

from datetime import datetime

import numpy as np

from graphstore import models
from graphstore.database import open_store
from netmodel.settings import DAY, HOUR
from tests.support.records import T0, link, native, replay

STEP, SHIFT = 1800, 2 * DAY
SETTINGS = {"step": STEP, "training": {"window": "12h", "every": "7d"}, "rgcn": {"effort": 0.03}}
LINKS = [f"{a}>{b}" for a in "abc" for b in "abc" if a != b]


def telemetry():
    """Two links of six carry a demand that doubles, and with it half as much again."""
    rng = np.random.default_rng(0)
    yield from map(link, LINKS)
    for time in range(0, 3 * DAY, STEP):
        for place, name in enumerate(LINKS):
            bps = 2e9 * rng.lognormal(0, 0.03)
            bps *= 1.5 if time >= SHIFT and place < 2 else 1
            yield native("interfaces", T0 + time, T0 + time + STEP, link=name, bps=bps)


def test_a_lasting_shift_is_flagged_retrained_on_and_resolved(new_database):
    with open_store(new_database(), STEP, STEP) as store:
        published = replay(store, telemetry(), **SETTINGS)
        with store.engine.connect() as connection:
            trainings = [m.boundary for m in models.versions(connection) if m.reason == "drift"]
    alerts = [alert for alert in published["alerts"] if alert["alert"] == "model_drift"]
    assert [alert["state"] for alert in alerts] == ["firing", "resolved"]
    fired, resolved = (datetime.fromisoformat(a["issued_at"]).timestamp() for a in alerts)
    assert 0 < fired - (T0 + SHIFT) <= 6 * HOUR
    assert 0 < trainings[0] - fired < HOUR
    assert (np.diff(trainings) >= 6 * HOUR).all()
    flagged = [score["issued_at"] for score in published["scores"] if score["drift"]]
    assert flagged[0] == alerts[0]["issued_at"]
    assert resolved - fired < DAY
