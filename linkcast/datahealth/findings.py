"""What the checks of data health report, and the stretch of time that they look at."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graphstore.series.catalog import SeriesName
from graphstore.view import View
from netmodel.settings import HOUR

GIVE_ALIAS = "add it to a CSV file with the columns alias,node, then run `linkcast import FILE`"
GIVE_PREFIX = "add it to a CSV file with the columns prefix,node, then run `linkcast import FILE`"


@dataclass(frozen=True)
class Unmatched:
    """A name in telemetry that the topology lacks. Its data is kept, and joins up once it has."""

    kind: str
    name: str
    topic: str
    fix: str


@dataclass(frozen=True)
class Notice:
    subject: str
    problem: str
    fix: str


def lately(view: View) -> tuple[int, int]:
    """The last hour or twelve bins, whichever is longer, and the bin under way."""
    step = view.store.step
    boundary = int(view.now // step * step)
    return boundary - min(view.span, max(12, -(-HOUR // step)) * step), boundary + step


def recent_values(view: View, measure: str) -> tuple[list[SeriesName], NDArray[np.float32]]:
    grid = view.window.grids[measure]
    return grid.names, grid.between(*lately(view))


def active(view: View, measure: str) -> list[tuple[SeriesName, float]]:
    """The series whose recent values add up to something, with that sum, the largest first."""
    names, values = recent_values(view, measure)
    totals = np.asarray(np.nansum(values, 0, np.float64))
    order = np.argsort(-totals, kind="stable")
    return [(names[column], float(totals[column])) for column in order[totals[order] > 0]]


def some(names: Iterable[str], most: int = 4) -> str:
    """Such as `a, b and 3 more`."""
    listed = list(dict.fromkeys(names))
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more
