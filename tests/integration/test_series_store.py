"""Compaction, late rows, retention and migrations."""

import random
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psycopg
import pytest

from graphstore import database, lease, outbox, retention
from graphstore.database import Lock, create_engine, lock, migrate, open_store, sql
from graphstore.errors import LostLeaseError, StoreError
from graphstore.private import shared_server
from graphstore.series import days
from graphstore.settings import RetentionSettings
from graphstore.view import View
from linkcast.jobs.run import Moment, Run
from linkcast.jobs.tidy import Tidy
from linkcast.settings import Settings
from linkcast.training.serving import ServingModels
from netmodel.settings import DAY, HOUR
from tests.support.records import STEP, T0, ingest, link, load, native, view_at
from tests.support.waiting import wait_for

BINS = DAY // STEP


def count(store, table):
    with store.engine.connect() as connection:
        return sql(connection, f"select count(*) from {table}").scalar_one()


def flow(bin_, size):
    return native("flows", T0 + bin_ * STEP, src="a", dst="b", bytes=size)


def stored(view):
    return view.loads(T0, T0 + DAY).values[:, 0], view.demands(T0, T0 + DAY).values[:, 0] * STEP / 8


def test_compaction_changes_no_value_and_keeps_gaps(store):
    measured = [bin_ for bin_ in range(BINS) if bin_ % 7]
    ingest(store, [link("a>b"), *(m for b in measured for m in (load("a>b", b, b), flow(b, 75)))])
    before = stored(view_at(store, T0 + DAY))
    assert np.flatnonzero(np.isfinite(before[0])).tolist() == measured
    retention.tidy(store, RetentionSettings(), T0 + 2 * DAY)
    assert count(store, "bins") == count(store, "inbox") == 0
    np.testing.assert_array_equal(stored(view_at(store, T0 + DAY)), before)


def test_late_rows_add_to_flows_and_fill_gaps_in_a_settled_day_for_open_views_too(store):
    ingest(store, [link("a>b"), load("a>b", 0, 10), load("a>b", 2, 30), flow(0, 75)])
    retention.tidy(store, RetentionSettings(), T0 + 2 * DAY)
    open_view, missed_it = (view_at(store, T0 + 2 * DAY, 2 * DAY) for _ in range(2))
    # The raw samples of bin 0 are gone, so a straggler must not replace their mean.
    ingest(store, [load("a>b", 0, 999), load("a>b", 1, 20), flow(0, 150)])
    open_view.refresh(T0 + 2 * DAY)
    retention.tidy(store, RetentionSettings(), T0 + 2 * DAY)
    assert count(store, "bins") == 0
    for view in (open_view, missed_it, View(store, 2 * DAY)):
        loads, flows = stored(view.refresh(T0 + 2 * DAY))
        assert loads[:3].tolist() == [10, 20, 30]
        assert flows[0] == 225


def test_order_and_batching_change_no_settled_value(new_database):
    draw, octets, messages = random.Random(1), 0, [link("a>b"), link("b>a")]
    for poll in range(120):
        octets += draw.randrange(10**9)
        time = T0 + 60 * poll + draw.random()
        messages += [
            native("interfaces", time, link="a>b", out_octets=octets),
            native("interfaces", time, link="b>a", bps=draw.random() * 1e9),
            native("flows", time, src="a", dst="b", bytes=draw.randrange(10**11), seconds=400),
        ]
    results = []
    for batch in (len(messages), 37):
        with open_store(new_database(), STEP, STEP) as store:
            for first in range(0, len(messages), batch):
                ingest(store, messages[first : first + batch])
            days.settle(store, T0 + DAY)
            traffic = view_at(store, T0 + DAY).traffic(T0, T0 + 2 * HOUR)
            results.append(np.hstack([traffic.loads.values, traffic.demands.values]))
        draw.shuffle(messages)
    assert np.isfinite(results[0]).all()
    np.testing.assert_array_equal(*results)


def test_settled_history_takes_under_eight_bytes_a_sample(store):
    draw = np.random.default_rng(1)
    ingest(store, [load(f"link{number}", 0, 1) for number in range(1000)])
    with store.engine.begin() as connection:
        ids = sql(connection, "select id from series").scalars().all()
        days.write(connection, T0, ids, draw.lognormal(20, 1, (BINS, len(ids))))
        size = sql(connection, "select pg_total_relation_size('days')").scalar_one()
    assert size / (BINS * len(ids)) < 8


@pytest.mark.parametrize(("enabled", "first_kept"), [(True, 4), (False, 0)])
def test_retention_deletes_old_days_but_never_the_training_window(store, enabled, first_kept):
    settings = Settings(retention={"series": "1d", "enabled": enabled}, training={"window": "6d"})
    ingest(store, [link("a>b"), *(load("a>b", bin_, 1) for bin_ in range(0, 11 * BINS, 12))])
    now = T0 + 10 * DAY + 12 * HOUR
    run = Run(Moment(settings, view_at(store, now), ServingModels(store), now), {}, {})
    Tidy(settings).run(run)
    for action in run.afterwards:
        action()
    with store.engine.connect() as connection:
        assert days.extent(connection)[0] == T0 + first_kept * DAY
    assert np.isfinite(view_at(store, now, 6 * DAY).loads(0, now).values).sum() == 6 * 24


def test_only_the_oldest_waiting_forecasts_are_ever_dropped(store):
    streams = ["alerts", "forecasts", "forecasts", "scores", "forecasts"]
    with store.engine.begin() as connection:
        outbox.append(connection, [outbox.Message(i, s, None, b"") for i, s in enumerate(streams)])
        assert outbox.drop_oldest(connection, "forecasts", keep=3) == 0
        assert outbox.drop_oldest(connection, "forecasts", keep=2) == 1
        assert [message.seq for message in outbox.take_all(connection)] == [0, 2, 3, 4]


def test_replicas_that_start_together_upgrade_the_first_schema_once_and_keep_its_rows(new_database):
    url = new_database("template0")
    with (engine := create_engine(url)).begin() as connection:
        migrate(connection, "0001")
        sql(connection, "insert into offsets values ('flows', 0, 42)")
    engine.dispose()

    def offset(_):
        with open_store(url, STEP, STEP) as store, store.engine.connect() as connection:
            assert database._is_current(connection)
            return sql(connection, "select next_offset from offsets").scalar_one()

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(offset, range(3))) == [42] * 3


def test_a_database_of_a_newer_linkcast_or_another_step_is_refused(store, database_url):
    ingest(store, [load("a>b", 0, 1)])
    with pytest.raises(StoreError, match='step = "300s"'), open_store(database_url, 60, 60):
        pass
    with store.engine.begin() as connection:
        sql(connection, "update alembic_version set version_num = '9999'")
    with pytest.raises(StoreError, match="newer linkcast"), open_store(database_url, STEP, STEP):
        pass


def test_a_lease_has_one_holder_and_the_old_epoch_can_write_nothing(store):
    with store.engine.begin() as connection:
        first = lease.acquire(connection, "one", 60)
        assert lease.acquire(connection, "two", 60) is None
        assert lease.acquire(connection, "one", 0) == first
        second = lease.acquire(connection, "two", 60)
        assert lease.acquire(connection, "one", 60) is None
        assert lease.fence(connection, second, messages=3) + 3 == lease.fence(connection, second, 1)
        with pytest.raises(LostLeaseError):
            lease.fence(connection, first)


def test_a_process_frozen_in_a_copy_is_cut_off_only_once_another_waits_for_it(store, database_url):
    def end_frozen():
        with store.engine.connect() as connection:
            return database.end_frozen_sessions(connection, seconds=0)

    def take_lock():
        with store.engine.begin() as connection:
            lock(connection, Lock.BINS)

    waiter = threading.Thread(target=take_lock, daemon=True)
    with (
        pytest.raises(psycopg.OperationalError),
        psycopg.connect(database_url, application_name="linkcast") as frozen,
    ):
        frozen.execute("select pg_advisory_xact_lock(%s)", [int(Lock.BINS)])
        with frozen.cursor().copy("copy outbox from stdin"):
            assert not end_frozen()
            waiter.start()
            wait_for(end_frozen)
            waiter.join(30)
    assert not waiter.is_alive()


def test_a_private_server_runs_until_its_last_user_leaves_and_keeps_its_data():
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o711)
        with shared_server(folder) as url:
            with shared_server(folder), psycopg.connect(url) as connection:
                connection.execute("create table kept ()")
            psycopg.connect(url).close()
        with pytest.raises(psycopg.OperationalError):
            psycopg.connect(url)
        with shared_server(folder), psycopg.connect(url) as connection:
            connection.execute("table kept")
