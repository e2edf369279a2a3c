from graphstore.models import ModelVersion
from linkcast.jobs.retrain import reason_to_train
from linkcast.settings import TrainingSettings
from netmodel.settings import DAY, HOUR, MINUTE


def schedule(settings, until, step=HOUR, drift_from=None, fails=lambda _: False):
    """(time, reason) of each training over a history that starts at 0."""
    past = []
    for now in range(0, until, step):
        history, drift = min(now, settings.window), drift_from is not None and now >= drift_from
        if reason := reason_to_train(settings, past, now, history, drift):
            status = "failed" if fails(now) else "promoted"
            fields = now, reason, history, status, False, False, now, {}
            past.append(ModelVersion("rgcn", len(past) + 1, *fields))
    return [(model.boundary, model.reason) for model in past]


def test_training_follows_the_growing_history_and_then_the_period():
    assert schedule(TrainingSettings(every="7d"), 22 * DAY) == [
        (DAY, "first"),
        *((days * DAY, "history doubled") for days in (2, 4, 8)),
        (14 * DAY, "window filled"),
        (21 * DAY, "scheduled"),
    ]


def test_lasting_drift_retrains_once_in_each_cool_down():
    found = schedule(TrainingSettings(window="1d"), 2 * DAY, drift_from=DAY + 2 * HOUR)
    assert found[1:] == [(DAY + hours * HOUR, "drift") for hours in (6, 12, 18)]


def test_retries_after_failures_back_off():
    found = schedule(TrainingSettings(), DAY + 2 * HOUR, 5 * MINUTE, fails=lambda _: True)
    assert [(time - DAY) // MINUTE for time, _ in found] == [0, 5, 15, 35, 75]
