"""Each fault strikes, and passes. It may return a remark for the report."""

import os
import signal
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.chaos.cluster import PATIENCE, SESSION_TIMEOUT

TAKEOVER_SECONDS = 30


def kill(cluster, role=None):
    """At a random moment: usually of its work, now and then of its start."""
    victim = cluster.random.choice(cluster.having(role) if role else cluster.daemons)
    waits, seconds = cluster.random.random() < 0.9, cluster.random.uniform(0, 3)
    if waits:
        victim.wait_for("started", PATIENCE)
    time.sleep(seconds)
    was = "leader" if victim is cluster.leader() else victim.roles[0]
    assert victim.process.poll() is None, f"it had ended by itself:\n{victim.log}"
    victim.kill()
    cluster.replace(victim)
    return was


def rebalance(cluster):
    """A consumer leaves the group, and another joins."""
    leaver = cluster.random.choice(cluster.having("ingest"))
    leaver.wait_for("subscribed", PATIENCE)
    assert leaver.stop() == 0
    cluster.replace(leaver).wait_for("subscribed", PATIENCE)


@contextmanager
def frozen(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def freeze_consumer(cluster):
    """Past its session, until the others have taken its partitions."""
    victim = cluster.random.choice(cluster.having("ingest"))
    victim.wait_until_ready(PATIENCE)
    time.sleep(cluster.random.random())
    with frozen(victim):
        time.sleep(SESSION_TIMEOUT)
        cluster.wait_until_working()


def freeze_leader(cluster):
    """Until the standby leads. Then it wakes, with its jobs overdue."""
    with _takeover(cluster) as (leader, wait_for_successor):
        demotions = len(leader.events("standing_by"))
        with frozen(leader):
            remark = wait_for_successor()
    cluster.wait_for(lambda: len(leader.events("standing_by")) > demotions, "it to stand by")
    return remark


def kill_leader(cluster):
    with _takeover(cluster) as (leader, wait_for_successor):
        leader.kill()
        cluster.replace(leader)
        return wait_for_successor()


@contextmanager
def _takeover(cluster):
    for scheduler in cluster.having("scheduler"):
        scheduler.wait_for("started", PATIENCE)
    leader = cluster.wait_for(cluster.leader, "a leader")
    time.sleep(2 * cluster.random.random())
    began = time.monotonic()

    def wait_for_successor():
        cluster.wait_for(lambda: cluster.leader() not in (None, leader), "the standby to lead")
        seconds = time.monotonic() - began
        assert seconds < TAKEOVER_SECONDS, f"the standby took {seconds:.0f} s"
        return f"standby led after {seconds:.0f} s"

    yield leader, wait_for_successor


def restart_broker(cluster):
    cluster.broker.kill()
    cluster.broker.start()


def restart_postgres(cluster):
    """As in a crash, so that it recovers from its log."""
    cluster.postgres.stop("immediate")
    time.sleep(3 * cluster.random.random())
    cluster.postgres.start()


def refuse_writes(cluster):
    def set_read_only(value):
        cluster.query(f"alter system set default_transaction_read_only = {value}")
        cluster.query("select pg_reload_conf()")

    def is_noticed():
        consumers = [d for d in cluster.having("ingest") if d.events("started")]
        return any("cannot write" in daemon.get("/readyz").text for daemon in consumers)

    set_read_only("on")
    cluster.wait_for(is_noticed, "/readyz to say that writes are refused")
    time.sleep(3 * cluster.random.random())
    set_read_only("off")


def kill_trainer(cluster):
    def killed_one():
        cluster.query("update models set boundary = 'epoch' where status <> 'training'")  # so, due
        leader = cluster.leader()
        for event in leader.events("training_started")[-1:] if leader else ():
            # Only while it is still that daemon's child, since process ids are reused.
            with suppress(OSError):
                stat = Path(f"/proc/{event['pid']}/stat").read_text()
                if int(stat.rpartition(")")[2].split()[1]) == leader.process.pid:
                    os.kill(event["pid"], signal.SIGKILL)
        return set(cluster.query(killed)) - before

    killed = "select kind, version from models where report->>'error' like '%SIGKILL'"
    before = set(cluster.query(killed))
    cluster.wait_for(killed_one, "a killed training to be recorded as failed")


def corrupt_model(cluster):
    """A copy of a stored model, with one bit changed, is put into service."""
    stored = "select kind, weights from models where weights is not null and status <> 'failed'"
    kind, weights = cluster.wait_for(lambda: cluster.query(stored), "a trained model")[0]
    damaged = bytearray(weights)
    damaged[cluster.random.randrange(len(damaged) // 2, len(damaged))] ^= 1
    cluster.query("update models set serving = false, pinned = false where kind = %s", kind)
    ((version,),) = cluster.query(
        """insert into models (kind, version, boundary, reason, history, status, serving, pinned,
                               weights)
           select %s, max(version) + 2, now(), 'first', 60, 'promoted', true, true, %s
           from models returning version""",
        kind,
        damaged,
    )
    failed = "select from models where (kind, version, status, serving) = (%s, %s, 'failed', false)"
    cluster.wait_for(lambda: cluster.query(failed, kind, version), "the model to be set aside")


OTHERS = (
    kill_trainer,
    rebalance,
    freeze_consumer,
    restart_postgres,
    refuse_writes,
    restart_broker,
    freeze_leader,
    corrupt_model,
    kill_leader,
)
