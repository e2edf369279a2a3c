"""The store as commands and the API read it: as of now, beside a running scheduler or without."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from weakref import ref

from graphstore import offsets
from graphstore.database import Store
from graphstore.series import inbox
from graphstore.view import View
from linkcast.jobs.run import Moment
from linkcast.settings import Settings
from linkcast.training.serving import ServingModels


class Reader:
    def __init__(
        self, store: Store, settings: Settings, clock: Callable[[], float] = time.time
    ) -> None:
        self.store, self.settings, self.clock = store, settings, clock
        self._view = View(store, settings.view_span)
        self._models = ServingModels(store)
        self._lock = threading.RLock()
        # For slow work on a moment's outlook, once the view is let go so that pages stay quick.
        self.analysis = threading.Lock()
        self._moment: Moment | None = None
        self._basis: object = None
        self._made = 0.0, 0  # the clock, and the revision of the series

    @contextmanager
    def moment(self) -> Iterator[Moment]:
        """The latest boundary whose grace has passed. One caller at a time holds the view."""
        settings, step = self.settings, self.settings.step
        with self._lock:
            now = self.clock()
            boundary = int((now - settings.grace_for(step)) // step * step)
            with self.store.engine.connect() as connection:
                topics = [source.topic for source in settings.all_sources]
                lagging = offsets.caught_up_at(connection, topics) < now - max(step, 5)
            inbox.fold(self.store, now)
            view, models = self._view.refresh(now), self._models.refresh()
            # A moment keeps the outlook worked out for it, which is most of a what-if's cost.
            basis = (
                boundary,
                lagging,
                view.timeline,
                view.bookings,
                models.versions,
                ref(view.window),
            )
            made_at, revision = self._made
            # Like the scheduler's run, it does without telemetry that arrives later in its step.
            fresh = revision == view.window.revision or 0 < now - made_at < step
            if not (self._moment and fresh and basis == self._basis):
                self._moment = Moment(settings, view, models, boundary, lagging)
                self._basis, self._made = basis, (now, view.window.revision)
            yield self._moment
