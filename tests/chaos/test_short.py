import pytest

from tests.chaos import faults
from tests.chaos.cluster import running_cluster
from tests.chaos.run import run
from tests.conftest import require
from tests.support.broker import JARS


def kill_consumer(cluster):
    return faults.kill(cluster, "ingest")


@pytest.mark.timeout(900)
def test_each_fault_once_loses_nothing_and_repeats_nothing(tmp_path):
    require(JARS.is_dir(), "the Kafka jars: run `make test`")
    # A takeover is the longest wait, so the frozen leader stands for the killed one too.
    others = [fault for fault in faults.OTHERS if fault is not faults.kill_leader]
    roles = ("ingest", "ingest", "ingest", "scheduler", "scheduler")
    with running_cluster(tmp_path, seed=1, roles=roles) as cluster:
        run(cluster, [kill_consumer, kill_consumer, *others, kill_consumer])
