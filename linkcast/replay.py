"""The whole pipeline over recorded messages, on their clock."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from graphstore import lease, outbox
from graphstore.database import Store
from ingest.batch import Batch
from ingest.formats import decoders
from ingest.recording import Message
from linkcast import state
from linkcast.jobs import schedule
from linkcast.jobs.runner import Runner
from linkcast.publisher import deliver
from linkcast.settings import Settings
from linkcast.training.trainers import InlineTrainer
from netmodel.settings import DAY

_BATCH = 20_000
_LONGEST_SILENCE = DAY  # beyond this a silence is skipped, as downtime would be
_BINS_OF_SILENCE = 288


@dataclass
class Tally:
    """What went in."""

    messages: int = 0
    first: float = 0.0
    clock: float = 0.0
    unread_topics: Counter[str] = field(default_factory=Counter)


class Replay:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        sink: Callable[[Sequence[outbox.Message]], None],
        trainer: InlineTrainer | None = None,
        progress: Callable[[Tally], None] = lambda _: None,
    ) -> None:
        self.tally = Tally()
        self._store, self._settings, self._sink, self._progress = store, settings, sink, progress
        self._jobs = schedule.jobs(settings, trainer or InlineTrainer())
        self._decoders = decoders(settings.all_sources)
        self._batch = Batch(store, settings.ingest)
        self._undelivered = False

    def run(self, messages: Iterable[Message]) -> Tally:
        runner: Runner | None = None
        waiting: list[Message] = []
        wake_ms, latest_ms = float("-inf"), 0
        for message in messages:
            is_state = message.topic == state.TOPIC
            if message.timestamp > wake_ms or is_state or len(waiting) >= _BATCH:
                self._ingest(waiting)
                waiting = []
            if is_state:
                # No job runs for the time before a state: that is only there to be known.
                state.restore(self._store, message)
                wake_ms = message.timestamp
                continue
            if message.timestamp > wake_ms:
                runner = runner or self._begin(max(wake_ms, 0) / 1000 or message.timestamp / 1000)
                self._run_until(runner, message.timestamp / 1000)
                wake_ms = runner.next_wake * 1000
            waiting.append(message)
            latest_ms = max(latest_ms, message.timestamp)
        if runner:
            self._ingest(waiting)
            self._finish(runner, latest_ms / 1000)
        return self.tally

    def _begin(self, start: float) -> Runner:
        self.tally.first = start
        with self._store.engine.begin() as connection:
            epoch = lease.acquire(connection, "replay", 365 * DAY)
        assert epoch is not None, "a replay has its database to itself"
        return Runner(self._store, self._settings, self._jobs, epoch, start, self._note_output)

    def _note_output(self) -> None:
        self._undelivered = True

    def _ingest(self, messages: list[Message]) -> None:
        for (topic, partition), group in groupby(messages, lambda m: (m.topic, m.partition)):
            if decode := self._decoders.get(topic):
                self._batch.read(decode, topic, partition, list(group))
            else:
                self.tally.unread_topics[topic] += len(list(group))
        if self._batch.records:
            self._batch.commit()
        self.tally.messages += len(messages)

    def _run_until(self, runner: Runner, arrival: float) -> None:
        """Run all that is due before a record that arrives at this time."""
        step = self._settings.step
        patience = runner.next_wake + max(_LONGEST_SILENCE, _BINS_OF_SILENCE * step)
        while (clock := runner.next_wake) < arrival:
            skipped = (arrival - clock) // step * step if clock > patience else 0
            self._wake(runner, clock + skipped)

    def _finish(self, runner: Runner, last_arrival: float) -> None:
        """The end of the recording closes its last bin."""
        step = self._settings.step
        self._wake(runner, runner.next_wake)
        measured = max(grid.last for grid in runner.view.window.grids.values())
        closed = -(-min(measured, last_arrival + 1) // step) * step
        while runner.next_wake <= closed + self._settings.grace_for(step):
            self._wake(runner, runner.next_wake)

    def _wake(self, runner: Runner, clock: float) -> None:
        runner.run_due(clock)
        if self._undelivered:
            deliver(self._store, self._sink)
            self._undelivered = False
        self.tally.clock = clock
        self._progress(self.tally)
