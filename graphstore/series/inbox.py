"""The `inbox` table: raw samples, which ingest appends and folding turns into bins."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from sqlalchemy import Connection

from graphstore.database import Lock, Store, cursor, lock, sql, sql_many
from graphstore.series import arrays, binning, bins, counters
from graphstore.series.binning import Cells
from graphstore.series.measures import MEASURES, Samples
from netmodel.settings import HOUR

_BYTES_A_FOLD = 20_000_000  # a million samples: bounds memory and the transaction's length
_ROWS_A_FOLD = 5000
_SUMS = [name for name, measure in MEASURES.items() if measure.reduction == "sum"]


def append(connection: Connection, samples: Mapping[str, Samples]) -> None:
    sql_many(
        connection,
        """insert into inbox (measure, first_time, last_time, samples)
           values (:measure, to_timestamp(:first), to_timestamp(:last), :samples)""",
        [
            {
                "measure": measure,
                "first": float(rows["time"].min()),
                "last": float(rows["time"].max()),
                "samples": rows.tobytes(),
            }
            for measure, rows in samples.items()
        ],
    )


def fold(store: Store, now: float) -> None:
    """Bin all that has arrived. Any process may do this: a lock puts them in turn."""
    more = True
    while more:
        with store.engine.begin() as connection:
            lock(connection, Lock.BINS)
            more = _fold_some(connection, store, now)


def _fold_some(connection: Connection, store: Store, now: float) -> bool:
    # Sums are added once and need no context later, so they are deleted at once.
    taken = (
        cursor(connection)
        .execute(
            """with waiting as (
               select id, measure, sum(octet_length(samples)) over (order by id)
                   - octet_length(samples) as before
               from inbox where folded_at is null order by id limit %(rows)s
           ), chosen as (
               select id, measure = any(%(sums)s) as is_sum from waiting where before < %(bytes)s
           ), deleted as (
               delete from inbox where id = any(array(select id from chosen where is_sum))
               returning id, measure, samples
           ), marked as (
               update inbox set folded_at = to_timestamp(%(now)s)
               where id = any(array(select id from chosen where not is_sum))
               returning id, measure, samples
           )
           select *, (select date_part('epoch', purged_until) from store)
           from (table deleted union all table marked) as taken""",
            {"rows": _ROWS_A_FOLD, "bytes": _BYTES_A_FOLD, "sums": _SUMS, "now": now},
        )
        .fetchall()
    )
    packed: dict[str, list[bytes]] = defaultdict(list)
    for _, measure, samples, _ in taken:
        packed[measure].append(samples)
    rows: list[bins.Row] = []
    for name, parts in sorted(packed.items()):
        measure = MEASURES[name]
        fresh, step = np.frombuffer(b"".join(parts), measure.dtype), measure.step(store)
        if measure.reduction == "sum":
            rows += bins.rows(name, "add", binning.totals(fresh, step), step)
            continue
        cells = _changes(connection, name, binning.distinct(fresh), [row[0] for row in taken], step)
        # Where the other samples of a bin are gone, a late one only fills a gap.
        late = cells.bins * step <= taken[0][3]
        rows += bins.rows(name, "replace", cells.where(~late), step)
        rows += bins.rows(name, "fill", cells.where(late & np.isfinite(cells.values)), step)
    bins.append(connection, rows)
    return len(taken) == _ROWS_A_FOLD or sum(len(row[2]) for row in taken) >= _BYTES_A_FOLD


def _changes(connection: Connection, name: str, fresh: Samples, ids: list[int], step: int) -> Cells:
    """The bins whose values change when `fresh` joins the samples folded before."""
    measure = MEASURES[name]
    reduce: Callable[[Samples, int], Cells]
    if measure.reduction == "rate":
        reduce = partial(counters.rates, wraps=measure.wraps)
        old = _neighbours(connection, name, fresh, ids, step)
    else:
        reduce = binning.means if measure.reduction == "mean" else binning.totals
        old = _folded(connection, name, fresh, ids, step)
    if not len(old):
        return reduce(fresh, step)
    together = binning.distinct(np.concatenate([old, fresh]))
    return reduce(together, step).changed_from(reduce(old, step))


def _folded(
    connection: Connection,
    name: str,
    fresh: Samples,
    ids: list[int],
    step: int,
    margins: tuple[int, int] = (0, 0),
) -> Samples:
    """Earlier samples of its series, in the bins that `fresh` spans and the margins around."""
    since = float(fresh["time"].min() // step * step - margins[0])
    until = float(fresh["time"].max() // step * step + step + margins[1])
    found = cursor(connection).execute(
        """select samples from inbox
           where measure = %s and folded_at is not null and id <> all(%s::bigint[])
               and last_time >= to_timestamp(%s) and first_time <= to_timestamp(%s)""",
        (name, arrays.literal(ids), since, until),
    )
    old = np.frombuffer(b"".join(samples for (samples,) in found), MEASURES[name].dtype)
    if not len(old):
        return old
    old = old[np.isin(old["series"], fresh["series"])]
    return binning.distinct(old[(old["time"] >= since) & (old["time"] <= until)])


def _neighbours(
    connection: Connection, name: str, fresh: Samples, ids: list[int], step: int
) -> Samples:
    """The counter readings that the changed bins depend on.

    Only slow polls need hours of them, so look further back for just the series that run out.
    """
    context, parts = counters.context(step), []
    for back in (context // 12, context // 4, context):
        old = _folded(connection, name, fresh, ids, step, (back, context))
        needed = counters.near(old, fresh, step)
        if back < context:
            size = fresh["series"][-1] + 1
            usable = counters.near(old, old, step)
            had, used = (np.bincount(s["series"], minlength=size) for s in (usable, needed))
            needed, fresh = (
                needed[(had > used)[needed["series"]]],
                fresh[(had == used)[fresh["series"]]],
            )
        parts.append(needed)
        if not len(fresh):
            break
    return binning.distinct(np.concatenate(parts))


def purge(connection: Connection, store: Store, now: float) -> None:
    """Forget raw samples once they have waited long enough for late neighbours."""
    sql(
        connection,
        """with purged as (
               delete from inbox
               where folded_at < to_timestamp(:before) and last_time < to_timestamp(:before)
               returning last_time
           )
           update store
           set purged_until = greatest(purged_until, (select max(last_time) from purged))""",
        before=now - 6 * HOUR - counters.context(store.step),
    )
