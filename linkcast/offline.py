"""A replay's database and output files."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gnn.training import Progress
from graphstore import outbox, runs
from graphstore.database import Store, open_store
from graphstore.private import throwaway_server
from graphstore.series import catalog
from graphstore.view import stored_views
from ingest.recording import Message
from linkcast.connect import connect
from linkcast.errors import UsageError
from linkcast.publisher import STREAMS
from linkcast.replay import Replay, Tally
from linkcast.settings import Settings
from linkcast.terminal import show_progress
from linkcast.text import rfc3339
from linkcast.training.trainers import InlineTrainer

_LOADS = pa.schema({"time": pa.timestamp("ms", "UTC"), "link": pa.string(), "bps": pa.float64()})


@contextmanager
def replay_store(settings: Settings, use_database: bool = False) -> Iterator[Store]:
    if not use_database:
        with (
            throwaway_server() as server,
            open_store(server.url, settings.step, settings.probe_round) as store,
        ):
            yield store
        return
    with connect(settings) as store:
        with store.engine.connect() as connection:
            if catalog.names(connection) or runs.latest(connection):
                raise UsageError("the configured database is in use: a replay needs an empty one")
        yield store


def replay_to_folder(
    store: Store, settings: Settings, messages: Iterable[Message], count: int, out: Path
) -> Tally:
    """Writes `<stream>.jsonl` for each output stream, and `loads.parquet`."""
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        files = {name: stack.enter_context((out / f"{name}.jsonl").open("wb")) for name in STREAMS}
        update = stack.enter_context(show_progress(count))

        def write(published: Sequence[outbox.Message]) -> None:
            for message in published:
                files[message.stream].write(message.body + b"\n")

        def training(name: str) -> Progress:
            done = replay.tally.messages
            return lambda step, steps: update(done, f"training {name}: {step / steps:.0%}")

        def replaying(tally: Tally) -> None:
            update(tally.messages, f"replaying {rfc3339(tally.clock)}")

        replay = Replay(store, settings, write, InlineTrainer(training), replaying)
        tally = replay.run(messages)
    _write_loads(store, out / "loads.parquet")
    return tally


def _write_loads(store: Store, path: Path) -> None:
    with pq.ParquetWriter(path, _LOADS, compression="zstd") as writer:
        for view, start, end in stored_views(store):
            loads = view.loads(start, end)
            bins, columns = np.nonzero(np.isfinite(loads.values))
            links = pa.array(loads.keys, pa.string()).take(columns)
            table = [loads.times[bins] * 1000, links, loads.values[bins, columns].astype(float)]
            writer.write_table(pa.table(table, schema=_LOADS))
