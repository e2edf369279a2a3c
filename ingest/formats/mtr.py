"""`mtr --json`, which states no time: a report belongs to its arrival."""

from typing import Annotated

from msgspec import Meta, Struct, field
from msgspec.json import Decoder as Json

from graphstore.prefixes import pack
from ingest.sink import Sink

_SILENT = "???"


class _Hub(Struct, gc=False):
    host: str
    loss: Annotated[float, Meta(ge=0, le=100)] = field(name="Loss%")
    sent: int = field(default=0, name="Snt")
    delay: float | None = field(default=None, name="Avg")

    @property
    def address(self) -> str:
        """With `--show-ips` a host reads `name (address)`."""
        return self.host.rpartition(" (")[2].removesuffix(")")


class _Run(Struct):
    src: str
    dst: str
    tests: int = 0


class _Report(Struct):
    mtr: _Run
    hubs: list[_Hub] = []


class _Message(Struct):
    report: _Report


_MESSAGE = Json(_Message, strict=False)  # up to 0.93, mtr quotes some numbers


def decode(value: bytes, sink: Sink) -> None:
    """Routers ration their answers, so only loss that carries on to the target counts."""
    report = _MESSAGE.decode(value).report
    if not report.hubs:
        return
    run, last = report.mtr, report.hubs[-1]
    reached, target = pack(last.address), pack(run.dst)
    if reached and target and reached != target:
        return
    sent = last.sent or run.tests
    received = round(sent * (1 - last.loss / 100))
    # The path of a run that got nowhere stops short of where it failed.
    path = [hub.address for hub in report.hubs if hub.host != _SILENT] if received else []
    sink.probe((run.src, run.dst), sink.arrival, sent, received, last.delay, path, round_trip=True)
