"""From flow records to whole bytes in bins."""

import numpy as np
from numpy.typing import NDArray

from graphstore.series.binning import Cells, add_up, cut
from ingest.errors import BadRecordError
from ingest.settings import IngestSettings
from netmodel.settings import DAY, MINUTE

MOST_BYTES = 2**53  # what a double holds exactly; a day of a full 800G port is less
# The classes of `flow_lag`, in seconds. Anything later is a backfill, not an exporter's timeout.
LAGS = (0, 10, 20, 30, 45, 60, 90, 120, 180, 240, 300, 450, 600, 900, 1200, 1800, 2400, 3600)
_PIECES = 200_000  # cut at a time, which bounds memory however long the flows are
_AHEAD = 2 * MINUTE  # by which a flow may end after it was collected

Rows = NDArray[np.float64]


def bad_size(size: float) -> BadRecordError:
    return BadRecordError(f"bytes is {'negative' if size < 0 else 'impossibly large'}")


def retime(exported: Rows, settings: IngestSettings) -> tuple[Rows, NDArray[np.bool_]]:
    """Rows of `Exports` as `spread` takes them, and which had times that could not be true.

    Those keep their bytes, and their length if it is possible, and end when they were collected.
    """
    series, size, arrival = exported[:, 0], exported[:, 4], exported[:, 5]
    times = exported[:, 1:4].T
    start, end, collected = (
        times / np.array([1, 1e3, 1e6, 1e9])[np.searchsorted([1e11, 1e14, 1e17], times, "right")]
    )
    age = arrival - collected
    trusted = (age >= -settings.max_ahead) & (age <= settings.max_age)
    repaired = ~trusted & (collected != 0)
    collected = np.where(trusted, collected, arrival)
    end = np.where(end == 0, np.where(start == 0, collected, start), end)
    seconds = np.where(start == 0, 0, end - start)
    possible = (seconds >= 0) & (seconds <= DAY)
    on_time = possible & (end >= collected - settings.max_skew) & (end <= collected + _AHEAD)
    seconds = np.where(possible, seconds, 0)
    start = np.maximum(np.where(on_time, end, collected) - seconds, 0)
    return np.stack([series, start, seconds, size, arrival], 1), repaired | ~on_time


def spread(flows: Rows, step: int) -> tuple[Cells, Cells]:
    """Rows of (series, start, seconds, bytes, arrival), as bytes by series and by place in `LAGS`.

    Each flow is split on its own into integers, so no total depends on how flows were batched.
    """
    chunk = np.cumsum(flows[:, 2] // step + 2) // _PIECES
    first, *others = np.split(flows, np.flatnonzero(np.diff(chunk)) + 1)
    sums, lags = _spread(first, step)
    for part in others:
        more_sums, more_lags = _spread(part, step)
        sums, lags = _added(sums, more_sums), _added(lags, more_lags)
    return sums, lags


def _added(one: Cells, other: Cells) -> Cells:
    both = Cells(np.r_[one.cell, other.cell], np.r_[one.values, other.values])
    return add_up(both.series, both.bins, both.values)


def _spread(flows: Rows, step: int) -> tuple[Cells, Cells]:
    series, start, seconds, size, arrival = flows.T
    flow, bins, piece_start, piece_end = cut(start, start + seconds, step)
    began, length = start[flow], (start + seconds - start)[flow]

    def sent_by(time: NDArray[np.float64], at_once: float) -> NDArray[np.float64]:
        share = np.divide(time - began, length, out=np.full(len(flow), at_once), where=length > 0)
        return np.asarray(np.rint(size[flow] * share))

    sent = sent_by(piece_end, 1.0) - sent_by(piece_start, 0.0)
    lag = np.searchsorted(LAGS, arrival[flow] - (bins + 1) * step)
    timely = lag < len(LAGS)
    return add_up(series[flow], bins, sent), add_up(lag[timely], bins[timely], sent[timely])
