"""History from a Prometheus server, or from anything that has its query API."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import httpx
import msgspec
import numpy as np
from numpy.typing import NDArray

from graphstore.series import backfill, binning, counters
from graphstore.series.measures import MEASURES
from ingest.errors import BadFileError
from ingest.files.history import FASTEST
from ingest.files.rates import Key, Rates
from ingest.formats.prometheus import port_of
from ingest.index import LONGEST_NAME

COUNTERS = {backfill.LOADS: "ifHCOutOctets", backfill.INBOUND: "ifHCInOctets"}
_LARGEST_ANSWER = 512 * 2**20
_TIMEOUT = 130  # seconds: a little over the server's own default, whose message says more


class _Series(msgspec.Struct):
    metric: dict[str, str]
    values: msgspec.Raw = msgspec.Raw(b"[]")


class _Data(msgspec.Struct):
    result: list[_Series]


class _Answer(msgspec.Struct):
    data: _Data | None = None
    error: str = ""
    warnings: tuple[str, ...] = ()


class Prometheus:
    def __init__(self, client: httpx.Client, step: int) -> None:
        self.unnamed: set[str] = set()  # series whose labels name no link
        self.warnings: set[str] = set()  # such as that a part of a cluster did not answer
        self._client, self._step = client, step
        self.name = str(client.base_url.copy_with(userinfo=b"", query=None))

    def counter_rates(self, selector: str, measure: str, start: int, end: int) -> Rates:
        """Raw octet counters, binned as live ones are: `rate()` shows a dip at every gap."""
        step, margin = self._step, counters.longest_gap(self._step)
        query = f"{selector}[{end - start + 2 * margin}s]"
        keys, series, time, octets = self._samples("query", query=query, time=end + margin)
        sound = (octets >= 0) & (octets < 2.0**64)
        readings = np.empty(sound.sum(), MEASURES["out_octets"].dtype)
        readings["series"], readings["time"] = series[sound], time[sound]
        readings["value"] = octets[sound]
        cells = counters.rates(binning.distinct(readings), step)
        cells = cells.where((cells.bins * step >= start) & (cells.bins * step < end))
        return self._rates(measure, keys, cells.series, cells.bins * step, 8 * cells.values)

    def queried_rates(self, query: str, scale: float, measure: str, start: int, end: int) -> Rates:
        """An expression's value at the end of each bin is taken as that bin's rate."""
        span = {"start": start + self._step, "end": end, "step": self._step}
        by_pair = measure == backfill.DEMANDS
        keys, series, time, values = self._samples("query_range", by_pair, query=query, **span)
        sound = (values >= 0) & (values * scale < FASTEST)
        time = np.rint(time[sound]) - self._step
        return self._rates(measure, keys, series[sound], time, values[sound] * scale)

    def _rates(
        self,
        measure: str,
        keys: Sequence[Key],
        series: NDArray[np.int64],
        time: NDArray[np.int64] | NDArray[np.float64],
        bps: NDArray[np.float64],
    ) -> Rates:
        held = np.zeros(len(series), np.float32)
        columns = series.astype(np.int32), time.astype(np.float64), bps.astype(np.float32)
        return Rates(measure, keys, *columns, held)

    def _samples(
        self, path: str, by_pair: bool = False, **form: str | int
    ) -> tuple[list[Key], NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]:
        """Series that differ only in other labels, such as a new description, become one."""
        index: dict[Key, int] = {}
        series, pairs = [], [np.empty((0, 2))]
        for found in self._ask(path, form):
            key = _key(found.metric, by_pair)
            if not key or not all(part.isprintable() and len(part) <= LONGEST_NAME for part in key):
                self.unnamed.add(repr(found.metric)[:200])
                continue
            # Values are quoted, and without the punctuation the whole is one list of numbers.
            numbers = bytes(found.values).translate(None, b'[]" \n\r\t').split(b",")
            try:
                pairs.append(np.array(numbers[: len(numbers) // 2 * 2], float).reshape(-1, 2))
            except ValueError:
                raise BadFileError(f"{self.name} sent samples that are not numbers") from None
            series.append(index.setdefault(key, len(index)))
        time, values = np.concatenate(pairs).T
        counts = np.array([len(part) for part in pairs[1:]], np.int64)
        return list(index), np.repeat(np.array(series, np.int64), counts), time, values

    def _ask(self, path: str, form: Mapping[str, str | int]) -> list[_Series]:
        body = bytearray()
        try:
            with self._client.stream("GET", f"api/v1/{path}", params=form) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > _LARGEST_ANSWER:
                        raise BadFileError(
                            f"{self.name} sent too much at once: select fewer series"
                        )
        except httpx.HTTPError as error:
            raise BadFileError(f"cannot reach {self.name}: {error}") from None
        try:
            answer = msgspec.json.decode(body, type=_Answer)
        except msgspec.DecodeError:
            answer = _Answer()
        if answer.error:
            raise BadFileError(f"{self.name} refused {form['query']!r}: {answer.error[:300]!r}")
        if answer.data is None:
            advice = (
                "set PROMETHEUS_TOKEN, or put a user and password in the address"
                if response.status_code in (401, 403)
                else "give the address under which /api/v1/query is found"
            )
            raise BadFileError(
                f"{self.name} answered {response.status_code} with no data: {advice}"
            )
        self.warnings.update(warning[:200] for warning in answer.warnings)
        return answer.data.result


@contextmanager
def prometheus_at(url: str, token: str | None, step: int) -> Iterator[Prometheus]:
    headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
    if token and not (token.isascii() and token.strip().isprintable()):
        raise BadFileError("PROMETHEUS_TOKEN holds characters that a header cannot")
    try:
        client = httpx.Client(
            base_url=url, headers=headers, timeout=httpx.Timeout(_TIMEOUT, connect=5)
        )
    except httpx.InvalidURL:
        # The cause could quote a password.
        raise BadFileError("the address must look like http://prometheus:9090") from None
    with client:
        yield Prometheus(client, step)


def _key(labels: Mapping[str, str], by_pair: bool) -> Key | None:
    if by_pair:
        return (labels["src"], labels["dst"]) if labels.keys() >= {"src", "dst"} else None
    return ("", labels["link"]) if "link" in labels else port_of(labels)
