"""The lifecycle that the forecaster and the congested-link model share."""

import math
from dataclasses import replace

import numpy as np
import pytest

from graphstore import models
from graphstore.database import sql
from linkcast.errors import UsageError
from linkcast.settings import Settings
from linkcast.training import candidate, choice
from linkcast.training.kinds import FORECASTER, KINDS
from linkcast.training.serving import ServingModels
from tests.support.records import STEP, T0, ingest, link, load, native, replay, view_at

QUICK = {"training": {"window": "4h"}, "rgcn": {"effort": 0.02}, "gic": {"effort": 0.02}}
END = T0 + 48 * STEP


def telemetry(bins=48):
    rng = np.random.default_rng(0)
    messages = [link("a>b"), link("b>a")]
    for n in range(bins):
        time = T0 + n * STEP
        messages += [load(name, n, rng.uniform(2e9, 3e9)) for name in ("a>b", "b>a")]
        received = 100 - 10 * (n % 7 == 0)
        messages.append(
            native("probes", time, time + STEP, src="a", dst="b", sent=100, received=received)
        )
    return messages


@pytest.fixture
def train(store):
    """Trains a real candidate, which is judged by the given errors: its own, then its rival's."""
    ingest(store, telemetry())

    def run(errors=(0.1, 0.2), kind=FORECASTER, boundary=END):
        judged = iter(errors)
        kind = replace(kind, validate=lambda *_: {"error": next(judged)})
        with store.engine.begin() as connection:
            version = models.begin(connection, kind.name, boundary, "manual", 48 * STEP)
        view = view_at(store, boundary + 60)
        outcome = candidate.train_candidate(kind, view, Settings(**QUICK), boundary)
        candidate.record(store, version, outcome)
        return outcome

    return run


def serving(store, kind=FORECASTER):
    """As a process that has just started finds it."""
    return ServingModels(store).refresh().get(kind).name


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_only_a_candidate_that_does_no_worse_is_promoted(store, train, kind):
    assert serving(store, kind) == "baseline"
    statuses = [train(errors, kind).status for errors in [(0.1, 0.2), (0.1, 0.1), (0.3, 0.2)]]
    assert statuses == ["promoted", "promoted", "rejected"]
    assert serving(store, kind) == f"{kind.name}-2"


def test_a_candidate_never_trains_on_the_hours_that_judge_it(store, train):
    seen = []

    def spy(data, *rest):
        seen.append(data.loads.end)
        return FORECASTER.train(data, *rest)

    _, judged_from = train(kind=replace(FORECASTER, train=spy)).trained
    assert seen == [judged_from]
    assert judged_from < END


def test_a_diverged_training_leaves_the_old_model_serving(store, train):
    train()
    outcome = train((math.nan, 0.2))
    assert outcome.status == "failed"
    assert "not finite" in outcome.report["error"]
    assert serving(store) == "rgcn-1"


def test_a_failed_training_is_reported_until_one_succeeds(store, monkeypatch):
    attempts = []

    def fail_once(*arguments):
        attempts.append(1)
        if len(attempts) == 1:
            raise MemoryError("no room")
        return FORECASTER.train(*arguments)

    monkeypatch.setitem(KINDS, "rgcn", replace(FORECASTER, train=fail_once))
    alerts = replay(store, telemetry(54), forecast={"every": "1d"}, **QUICK)["alerts"]
    failed = [alert for alert in alerts if alert["alert"] == "training_failed"]
    assert [alert["state"] for alert in failed] == ["firing", "resolved"]
    assert "MemoryError: no room" in failed[0]["summary"]


def test_a_corrupt_model_gives_way_to_the_one_before(store, train):
    train(), train()
    with store.engine.begin() as connection:
        sql(connection, "update models set weights = substr(weights, 1, 99) where version = 2")
    assert serving(store) == "rgcn-1"
    assert [m.status for m in ServingModels(store).refresh().versions] == ["promoted", "failed"]


def test_a_rollback_holds_until_it_is_unpinned(store, train):
    train(), train()
    with store.engine.begin() as connection:
        choice.roll_back(connection, "rgcn")
    train()
    assert serving(store) == "rgcn-1"
    with store.engine.begin() as connection:
        choice.unpin(connection, "rgcn")
    train()
    assert serving(store) == "rgcn-4"


def test_a_model_with_no_weights_cannot_be_pinned(store, train):
    train((math.nan, 0.2))
    with store.engine.begin() as connection:
        for name, cause in [("rgcn-1", "no weights"), ("rgcn-9", "no model")]:
            with pytest.raises(UsageError, match=cause):
                choice.pin(connection, name)
