"""The `forecasts` table: the latest forecast, and a thinned sample of earlier ones to score."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from graphstore.database import cursor, sql


@dataclass(frozen=True, eq=False)
class StoredForecast:
    """`values` is [layer, bin, link] in bit/s: the point, the baseline's, then each quantile."""

    start: int
    model: str
    links: tuple[str, ...]
    values: NDArray[np.float32]

    @property
    def point(self) -> NDArray[np.float32]:
        return self.values[0, ...]

    @property
    def baseline(self) -> NDArray[np.float32]:
        return self.values[1, ...]

    @property
    def quantiles(self) -> NDArray[np.float32]:
        return self.values[2:]


def save(connection: Connection, forecast: StoredForecast, keep_every: int) -> None:
    """It is kept if it is the first in its period of `keep_every` seconds."""
    sql(connection, "delete from forecasts where not kept")
    sql(
        connection,
        """insert into forecasts values (
               to_timestamp(:start), :model, :links, :bins,
               not exists (select from forecasts where start >= to_timestamp(:period)), :vals)""",
        start=forecast.start,
        model=forecast.model,
        links=list(forecast.links),
        bins=forecast.values.shape[1],
        period=forecast.start // keep_every * keep_every,
        vals=forecast.values.astype("<f4").tobytes(),
    )


def kept(connection: Connection, after: float, until: float = float("inf")) -> list[StoredForecast]:
    """The kept forecasts that start in (after, until], oldest first."""
    return _read(
        connection,
        "where kept and start > to_timestamp(%s) and start <= to_timestamp(%s) order by start",
        (float(after), float(until)),
    )


def latest(connection: Connection) -> StoredForecast | None:
    return next(iter(_read(connection, "order by start desc limit 1", ())), None)


def _read(connection: Connection, clause: str, times: tuple[float, ...]) -> list[StoredForecast]:
    query = f"select date_part('epoch', start), model, links, bins, vals from forecasts {clause}"
    return [
        StoredForecast(
            int(start),
            model,
            tuple(links),
            np.frombuffer(vals, "<f4").reshape(-1, bins, len(links)),
        )
        for start, model, links, bins, vals in cursor(connection).execute(query.encode(), times)
    ]
