"""The store that the settings name."""

from collections.abc import Iterator
from contextlib import contextmanager

from graphstore.database import Store, database_url, open_store
from linkcast.settings import Settings


@contextmanager
def connect(settings: Settings) -> Iterator[Store]:
    """Starts the private Postgres if none is configured, and applies any migrations."""
    with (
        database_url(settings.database) as url,
        open_store(url, settings.step, settings.probe_round) as store,
    ):
        yield store
