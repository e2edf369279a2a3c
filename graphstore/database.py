"""Connecting to the store, and bringing its schema up to date."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import Any

import msgspec
import psycopg
import sqlalchemy
from sqlalchemy import Connection, CursorResult, Engine, exc

from graphstore.errors import StoreError
from graphstore.private import shared_server
from graphstore.settings import DatabaseSettings

# What an outage looks like: callers wait and try again, and never blame the records.
OUTAGE = (
    exc.OperationalError,
    exc.InterfaceError,
    exc.InternalError,
    psycopg.OperationalError,
    psycopg.InterfaceError,
    psycopg.InternalError,
    psycopg.errors.ReadOnlySqlTransaction,
)
# A frozen process loses its row locks after this long.
_SESSION = "-c idle_in_transaction_session_timeout=20s -c timezone=UTC"
_statement = cache(sqlalchemy.text)


class Lock(IntEnum):
    """Transaction-scoped advisory locks."""

    MIGRATION = 0x6C63_0001
    FACTS = 0x6C63_0002
    BINS = 0x6C63_0003
    MODELS = 0x6C63_0004


def sql(
    connection: Connection, statement: str, /, **parameters: Any
) -> CursorResult[*tuple[Any, ...]]:
    return connection.execute(_statement(statement), parameters)


def sql_many(connection: Connection, statement: str, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(_statement(statement), rows)


def lock(connection: Connection, which: Lock) -> None:
    sql(connection, "select pg_advisory_xact_lock(:key)", key=int(which))


def cursor(connection: Connection) -> psycopg.Cursor[Any]:
    """The driver's own cursor, with binary results, for COPY and for large arrays."""
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    return driver.cursor(binary=True)


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


@dataclass(frozen=True)
class Store:
    """A migrated database, and the bin widths in seconds that its series are kept in."""

    engine: Engine
    step: int
    probe_round: int

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection whose reads all see one moment."""
        with self.engine.connect() as connection:
            yield connection.execution_options(isolation_level="REPEATABLE READ")


@contextmanager
def database_url(settings: DatabaseSettings) -> Iterator[str]:
    """The configured URL, or that of a private server that runs for as long as the block."""
    with ExitStack() as stack:
        if settings.url:
            yield settings.url.get_secret_value()
        else:
            yield stack.enter_context(shared_server(settings.folder))


def create_engine(url: str) -> Engine:
    try:
        address = sqlalchemy.make_url(url).set(drivername="postgresql+psycopg")
    except (exc.ArgumentError, ValueError):
        # The cause would quote the URL, password and all.
        raise StoreError(
            "database.url must look like postgresql://user:password@host/name"
        ) from None
    options = " ".join([_SESSION, *address.normalized_query.get("options", ())])
    return sqlalchemy.create_engine(
        address,
        hide_parameters=True,
        connect_args={"options": options, "connect_timeout": 5, "tcp_user_timeout": 30_000},
    )


@contextmanager
def open_store(url: str, step: int, probe_round: int) -> Iterator[Store]:
    engine = create_engine(url)
    try:
        with engine.begin() as connection:
            migrate(connection)
            _claim_steps(connection, step, probe_round)
        yield Store(engine, step, probe_round)
    finally:
        engine.dispose()


def migrate(connection: Connection, target: str = "head") -> None:
    # Alembic is slow to import, and only this needs it.
    from alembic import command, util
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "graphstore:migrations")
    sql(connection, "set local idle_in_transaction_session_timeout = '5min'")
    lock(connection, Lock.MIGRATION)
    try:
        command.upgrade(config, target)
    except util.CommandError as error:
        raise StoreError(f"a newer linkcast wrote this database, so upgrade: {error}") from error


def _claim_steps(connection: Connection, step: int, probe_round: int) -> None:
    """Stored bins have one width for life; until any are stored, it may still change."""
    wanted = {"step": step, "probe_round": probe_round}
    stored = sql(connection, "select step, probe_round from store").one()
    if stored == (step, probe_round):
        return
    if sql(connection, "select exists (select from series)").scalar_one():
        raise StoreError(
            f'this database holds series with step = "{stored.step}s" and probes.round = '
            f'"{stored.probe_round}s": set those, or move the history to a new database'
        )
    sql(connection, "update store set step = :step, probe_round = :probe_round", **wanted)
