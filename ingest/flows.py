"""From flow records to whole bytes in bins."""

import numpy as np
from numpy.typing import NDArray

from graphstore.series.binning import Cells, add_up, cut

# The classes of `flow_lag`, in seconds. Anything later is a backfill, not an exporter's timeout.
LAGS = (0, 10, 20, 30, 45, 60, 90, 120, 180, 240, 300, 450, 600, 900, 1200, 1800, 2400, 3600)


def spread(flows: NDArray[np.float64], step: int) -> tuple[Cells, Cells]:
    """Rows of (series, start, seconds, bytes, arrival), as bytes by series and by place in `LAGS`.

    Each flow is split on its own into integers, so no total depends on how flows were batched.
    """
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
