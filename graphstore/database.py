"""Connecting to the store, and bringing its schema up to date."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import psycopg
import sqlalchemy
from sqlalchemy import Connection, CursorResult, Engine, event, exc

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
_FROZEN_SECONDS = 20
_SESSION = f"-c idle_in_transaction_session_timeout={_FROZEN_SECONDS}s -c timezone=UTC -c jit=off"
_CONNECTION = {"application_name": "linkcast", "connect_timeout": 5, "tcp_user_timeout": 30_000}
# So that waiting for an answer from a server that has vanished ends within 30 s.
_KEEPALIVES = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 4}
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
    shared_snapshot: str | None = None  # from `export_snapshot`, perhaps in another process

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection whose reads all see one moment."""
        with self.engine.connect() as connection:
            connection.execution_options(isolation_level="REPEATABLE READ")
            if self.shared_snapshot:
                connection.exec_driver_sql(f"set transaction snapshot '{self.shared_snapshot}'")
            yield connection

    @contextmanager
    def export_snapshot(self) -> Iterator[str]:
        """A name by which other processes can read this same moment, until the block ends."""
        with self.snapshot() as connection:
            sql(connection, "set local idle_in_transaction_session_timeout = '1h'")
            yield sql(connection, "select pg_export_snapshot()").scalar_one()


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
    if "@" in (address.host or "") or "@" in (address.database or ""):
        # Part of the password was taken for another field, which errors would then quote.
        raise StoreError("in database.url, write @ in a password as %40 and / as %2F")
    defaults = {k: v for k, v in (_CONNECTION | _KEEPALIVES).items() if k not in address.query}
    engine = sqlalchemy.create_engine(
        address, hide_parameters=True, connect_args=defaults | {"options": options}
    )
    event.listen(engine, "handle_error", _leave_read_only_server)
    return engine


def _leave_read_only_server(context: sqlalchemy.engine.ExceptionContext) -> None:
    """After a failover, open connections still lead to the old primary."""
    if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction):
        context.is_disconnect = True


def end_frozen_sessions(connection: Connection, seconds: float = _FROZEN_SECONDS) -> int:
    """End those of our sessions whose process has stalled mid-statement while others wait for it.

    No timeout of Postgres covers a client that stops during a COPY or a large result.
    """
    return sql(
        connection,
        """select pg_terminate_backend(pid) from pg_stat_activity
           where datname = current_database() and usename = current_user
               and application_name = current_setting('application_name')
               and state = 'active' and wait_event_type = 'Client'
               and query_start < clock_timestamp() - make_interval(secs => :seconds)
               and pid in (select unnest(pg_blocking_pids(pid)) from pg_stat_activity
                           where wait_event_type = 'Lock')""",
        seconds=seconds,
    ).rowcount


def size(connection: Connection) -> int:
    """Bytes on disk, indexes included."""
    return int(sql(connection, "select pg_database_size(current_database())").scalar_one())


@contextmanager
def open_store(url: str, step: int, probe_round: int) -> Iterator[Store]:
    engine = create_engine(url)
    try:
        with engine.begin() as connection:
            if not _is_current(connection):
                migrate(connection)
            _claim_steps(connection, step, probe_round)
        yield Store(engine, step, probe_round)
    finally:
        engine.dispose()


def _is_current(connection: Connection) -> bool:
    """The file name of each migration starts with its revision."""
    newest = max(Path(__file__).parent.glob("migrations/versions/[0-9]*.py")).name.split("_")[0]
    if not sql(connection, "select to_regclass('alembic_version')").scalar():
        return False
    return bool(sql(connection, "select version_num from alembic_version").scalar() == newest)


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
