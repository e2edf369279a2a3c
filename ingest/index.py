"""Numbers for series, so that a sample costs one dictionary look-up."""

from collections.abc import Iterable

from graphstore.series.catalog import SeriesName
from ingest.errors import BadRecordError

LONGEST_NAME = 512


def check_names(*names: str) -> None:
    if any(len(name) > LONGEST_NAME or not name.isprintable() for name in names):
        raise BadRecordError(f"a name has control characters or over {LONGEST_NAME} characters")


class SeriesIndex(dict[tuple[str, ...], int]):
    """From (measure, *key) to a number of this process's own, given out on first sight."""

    def __init__(self, stored: Iterable[SeriesName], limit: int) -> None:
        self.topic = ""  # of the record being read
        self.names = list(stored)  # by number
        self._limit = limit
        super().__init__({(n.measure, *n.key): number for number, n in enumerate(self.names)})

    def __missing__(self, name: tuple[str, ...]) -> int:
        check_names(*name)
        if len(self) >= self._limit:
            raise BadRecordError(f"a new series would pass ingest.max_series ({self._limit})")
        return self.own(*name, topic=self.topic)

    def own(self, *name: str, topic: str = "") -> int:
        """The number of a series that we name ourselves: it has no limit, and no one topic."""
        if name not in self:
            self[name] = len(self.names)
            self.names.append(SeriesName(name[0], name[1:], topic))
        return self[name]

    def forget_from(self, number: int) -> None:
        for name in self.names[number:]:
            del self[name.measure, *name.key]
        del self.names[number:]
