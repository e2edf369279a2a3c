import subprocess
import sys

import pytest

from graphstore import models
from graphstore.database import open_store
from linkcast import settings
from linkcast.errors import UsageError
from linkcast.text import rfc3339
from linkcast.training.manual import train_now
from tests.support import live
from tests.support.broker import free_port
from tests.support.records import T0, ingest


def test_two_workers_under_torchrun_store_one_model_of_each_kind(write_config, database_url):
    config = write_config(live.SETTINGS)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    train = ["-m", "linkcast", "train", "--config", config, "--until", rfc3339(T0 + 72)]
    with open_store(database_url, live.STEP, live.STEP) as store:
        ingest(store, live.history(T0, T0 + 72))
        done = subprocess.run([*torchrun, *train], capture_output=True, text=True, timeout=280)
        assert done.returncode == 0, done.stdout + done.stderr
        with store.engine.connect() as connection:
            trained = models.versions(connection)
            assert all(models.weights(connection, model) for model in trained)
    assert [(m.name, m.reason) for m in trained] == [("gic-1", "manual"), ("rgcn-1", "manual")]
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["rgcn-1", "gic-1"]


def test_with_no_history_it_says_so_and_stores_nothing(write_config, store):
    with pytest.raises(UsageError, match="nothing to train on"):
        train_now(settings.load(write_config()), ["rgcn", "gic"], T0)
    with store.engine.connect() as connection:
        assert models.versions(connection) == []
