"""Storing imported history a day at a time, and saying what was stored."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from graphstore.database import Store
from graphstore.identity import Identity
from graphstore.joins import LOAD_MEASURES
from graphstore.series import backfill, catalog
from graphstore.series.catalog import SeriesName
from ingest.files.rates import Key, Rates, binned, days_of
from linkcast.errors import UsageError
from linkcast.settings import Settings
from linkcast.text import rfc3339
from netmodel.rates import bit_rate
from netmodel.routing import route
from netmodel.settings import DAY, format_duration

LONGEST_SPAN = 3660 * DAY
MOST_VALUES = 1_000_000_000  # about 4 GB in the store
_TITLES = {
    backfill.LOADS: "Loads",
    backfill.INBOUND: "Inbound loads",
    backfill.DEMANDS: "Demands",
    backfill.ROUTED: "Loads by routing the demands",
}


@dataclass
class _Account:
    keys: set[Key] = field(default_factory=set)
    values: int = 0
    first: float = np.inf
    last: float = 0
    peak: float = 0


class HistoryImport:
    """Each day commits on its own, so an import that is cut short is finished by repeating it."""

    def __init__(
        self, store: Store, settings: Settings, identity: Identity, now: float, dry_run: bool
    ) -> None:
        self._store, self._settings, self._identity = store, settings, identity
        self._now, self._dry_run = now, dry_run
        self._accounts: dict[str, _Account] = defaultdict(_Account)
        with store.engine.connect() as connection:
            self._ids = {name[:2]: id_ for id_, name in catalog.names(connection).items()}

    @property
    def is_empty(self) -> bool:
        return not self._accounts

    def check(self, wholes: Sequence[Rates]) -> None:
        """Refuse what is past a limit, before any of it is stored."""
        step, limit = self._store.step, self._settings.ingest.max_series
        new = sum((rates.measure, key) not in self._ids for rates in wholes for key in rates.keys)
        if new and len(self._ids) + new > limit:
            raise UsageError(f"{new:,} new series would pass ingest.max_series ({limit:,})")
        for rates in wholes:
            check_span(rates.time.min(), rates.time.max())
            rows = min(2 * len(rates), len(rates.keys) * len(days_of(rates, step)))
            if rows * (DAY // step) > MOST_VALUES:
                raise UsageError(
                    f"this history fills over {MOST_VALUES:,} bins of {format_duration(step)}: "
                    "import less of it at once, or set a longer step"
                )

    def make_way(self, replace: bool, measured: bool) -> None:
        """Loads worked out from demands go once any are `measured`; with `replace`, all goes."""
        if not self._dry_run and (replace or measured):
            backfill.forget(self._store, backfill.MEASURES if replace else [backfill.ROUTED])

    def has_loads(self) -> bool:
        with self._store.engine.connect() as connection:
            measures = [measure for measure in LOAD_MEASURES if measure != backfill.ROUTED]
            return bool(backfill.days_with(connection, measures))

    def write(self, rates: Rates, routing: bool = False) -> Iterator[int]:
        """Yields each day once it is stored, the newest first, since forecasts need those most.

        With `routing`, demands also give the loads of a network that carries just them.
        """
        step, links = self._store.step, self._identity.topology.links
        ids = self._register(rates.measure, rates.keys)
        if routing:
            node = self._identity.node
            shares = route(
                self._identity.topology, [(node(a) or "", node(b) or "") for a, b in rates.keys]
            )
            core = np.flatnonzero([link.is_core for link in links])
            names = [("", links[place].name) for place in core]
            shares, link_ids = shares[:, core], self._register(backfill.ROUTED, names)
        for day in reversed(days_of(rates, step)):
            columns, values = binned(rates, day, step)
            values[max(0, int(self._now - day) // step + 1) :] = np.nan
            keys = [rates.keys[column] for column in columns]
            self._store_day(rates.measure, day, keys, ids[columns], values)
            if routing and shares.nnz:
                loads = (np.nan_to_num(values) @ shares[columns]).astype(np.float32)
                loads[np.isnan(values).all(1)] = np.nan
                self._store_day(backfill.ROUTED, day, names, link_ids, loads)
            yield day

    def report(self) -> Iterator[str]:
        for measure, account in self._accounts.items():
            yield (
                f"{_TITLES[measure]}: {len(account.keys):,} series, {account.values:,} values from "
                f"{rfc3339(account.first)} to {rfc3339(account.last)}, "
                f"up to {bit_rate(account.peak)}"
            )

    def advice(self) -> Iterator[str]:
        """What stands between this history and a useful forecast."""
        identity, settings = self._identity, self._settings
        for measure, account in self._accounts.items():
            if measure == backfill.DEMANDS:
                lost = {name for key in account.keys for name in key if not identity.node(name)}
            else:
                lost = {":".join(filter(None, k)) for k in account.keys if not identity.link(*k)}
            if lost:
                more = f" and {len(lost) - 1:,} more" * (len(lost) > 1)
                yield (
                    f"the topology does not name {min(lost)}{more}: "
                    f"those {_TITLES[measure].lower()} are kept, and join up once it does"
                )
        if not self._accounts:
            return
        first = min(account.first for account in self._accounts.values())
        last = max(account.last for account in self._accounts.values())
        if last < self._now - settings.view_span:
            yield "this history is too old to forecast from: --shift-to-now moves it to the present"
        kept = max(settings.retention.series, settings.view_span)
        if settings.retention.enabled and first < self._now - kept - DAY:
            yield f"the daemon keeps only the last {format_duration(kept)}: see retention.series"

    def _register(self, measure: str, keys: Sequence[Key]) -> NDArray[np.int64]:
        new = [
            SeriesName(measure, key, backfill.TOPIC)
            for key in keys
            if (measure, key) not in self._ids
        ]
        if new and not self._dry_run:
            with self._store.engine.begin() as connection:
                ids = catalog.register(connection, new)
            self._ids |= {name[:2]: id_ for name, id_ in zip(new, ids, strict=True)}
        return np.array([self._ids.get((measure, key), -1) for key in keys], np.int64)

    def _store_day(
        self,
        measure: str,
        day: int,
        keys: Sequence[Key],
        ids: NDArray[np.int64],
        values: NDArray[np.float32],
    ) -> None:
        seen, step = np.isfinite(values), self._store.step
        if not len(bins := np.flatnonzero(seen.any(1))):
            return
        if not self._dry_run:
            backfill.write_day(self._store, day, ids, values)
        account = self._accounts[measure]
        account.keys.update(keys)
        account.values += int(seen.sum())
        account.first = min(account.first, day + int(bins[0]) * step)
        account.last = max(account.last, day + int(bins[-1] + 1) * step)
        account.peak = max(account.peak, float(np.nanmax(values)))


def check_span(first: float, last: float) -> None:
    if last - first > LONGEST_SPAN:
        raise UsageError(f"{rfc3339(first)} to {rfc3339(last)} is over the limit of ten years")
