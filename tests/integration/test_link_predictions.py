"""The job that predicts which links of a mesh will drop or appear."""

from forecaster.linkprediction import changes
from linkcast import messages
from tests.support.records import STEP, T0, link, replay

SETTINGS = {"training": {"window": "4h"}, "forecast": {"every": "1d"}}


def mesh(bins):
    """a>c is down for the last two of every six bins."""
    steady = [link(name) for name in ("a>b", "b>a", "b>c", "c>b")]
    return steady + [link("a>c", T0 + n * STEP, up=n % 6 < 4) for n in range(bins)]


def test_the_job_is_off_by_default(store):
    assert not replay(store, mesh(4), **SETTINGS)["link-predictions"]


def test_a_link_on_a_schedule_is_predicted_to_drop_and_to_return(store, monkeypatch):
    monkeypatch.setattr(changes, "_STEPS", 120)
    on = {"enabled": True, "horizon": "5m", "listed_from": 0.5}
    published = replay(store, mesh(62), link_prediction=on, **SETTINGS)["link-predictions"]
    assert (published[0]["model"], published[-1]["model"]) == ("baseline", "sage-1")
    cycle = [messages.LinkPredictions(**message) for message in published[54:60]]
    assert [[d.links for d in m.drops] for m in cycle] == [[], [], [], [["a>c"]], [], []]
    assert [[a.links for a in m.appearances] for m in cycle] == [[], [], [], [], [], [["a>c"]]]
