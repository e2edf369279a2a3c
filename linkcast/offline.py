"""A replay's database and output files."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from gnn.training import Progress
from graphstore import outbox, runs
from graphstore.database import Store, open_store
from graphstore.private import throwaway_server
from graphstore.series import catalog
from ingest.files.writing import write_table
from ingest.recording import Message
from linkcast import exporting
from linkcast.connect import connect
from linkcast.console.report import write_report
from linkcast.errors import UsageError
from linkcast.publisher import STREAMS
from linkcast.reader import Reader
from linkcast.replay import Replay, Tally
from linkcast.settings import Settings
from linkcast.terminal import show_progress
from linkcast.text import rfc3339
from linkcast.training.trainers import InlineTrainer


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
    """Writes `<stream>.jsonl` for each output stream, `loads.parquet` and `report.html`."""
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
    write_table(out / "loads.parquet", (f.drop("seconds") for f in exporting.loads(store)))
    write_report(Reader(store, settings, lambda: tally.clock), out / "report.html")
    return tally
