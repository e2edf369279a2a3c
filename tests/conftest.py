"""One real Postgres and one real Kafka broker for the run; a fresh database and topics per test."""

import os
import uuid
from pathlib import Path

import psycopg
import pytest
from hypothesis import HealthCheck, settings

from graphstore.database import open_store
from graphstore.private import throwaway_server
from ingest.clients import KafkaSettings
from tests.support.broker import JARS, running_broker

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def require(present, what):
    """What is missing skips a test on a laptop, and fails it in CI."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    require((folder / "data").is_dir(), "the public data in ../shared")
    return folder


@pytest.fixture(scope="session")
def new_database():
    """Makes a migrated, empty database and returns its URL."""
    with throwaway_server() as server, psycopg.connect(server.url, autocommit=True) as admin:

        def create(template="migrated", name=None):
            name = name or f"test_{uuid.uuid4().hex}"
            admin.execute(f"create database {name} template {template} strategy file_copy")
            return server.url.replace("/postgres?", f"/{name}?")

        with open_store(create("template0", "migrated"), 300, 300):
            pass
        yield create


@pytest.fixture
def database_url(new_database):
    return new_database()


@pytest.fixture
def store(database_url):
    with open_store(database_url, 300, 300) as opened:
        yield opened


@pytest.fixture(scope="session")
def broker():
    require(JARS.is_dir(), "the Kafka jars: run `make test`")
    with running_broker() as running:
        yield running


@pytest.fixture
def kafka(broker):
    name = f"test-{uuid.uuid4().hex[:12]}"
    return KafkaSettings(brokers=broker.address, prefix=name, group=name)


@pytest.fixture
def write_config(tmp_path, database_url):
    """Writes a settings file for this test's database and, if given, its Kafka topics."""

    def write(text="", kafka=None):
        text += f'\n[database]\nurl = "{database_url}"\n'
        if kafka:
            text += f'[kafka]\nbrokers = "{kafka.brokers}"\n'
            text += f'prefix = "{kafka.prefix}"\ngroup = "{kafka.group}"\n'
        path = tmp_path / "linkcast.toml"
        path.write_text(text)
        return path

    return write
