"""What a replay should produce, as a TOML file, and how a replay differs from it."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import AwareDatetime

from linkcast.settings import read_toml
from netmodel.settings import Section

Score = Literal["p90_ape", "p90_under", "p90_over", "coverage"]


class ExpectedAlert(Section):
    alert: str
    labels: Mapping[str, str] = {}  # it may have more
    after: AwareDatetime | None = None  # the earliest that it may fire
    before: AwareDatetime | None = None  # and the latest
    resolves: bool | None = None

    def is_about(self, fired: Mapping[str, Any]) -> bool:
        same_kind: bool = self.alert == fired["alert"]
        return same_kind and self.labels.items() <= fired["labels"].items()

    def fault(self, fired: Mapping[str, Any]) -> str | None:
        started = datetime.fromisoformat(fired["started_at"])
        if self.after and started < self.after:
            return f"fired at {fired['started_at']}, which is too early"
        if self.before and started > self.before:
            return f"fired at {fired['started_at']}, which is too late"
        if self.resolves not in (None, fired["state"] == "resolved"):
            return "did not resolve" if self.resolves else f"resolved at {fired['resolved_at']}"
        return None


class Expectations(Section):
    ignore: tuple[str, ...] = ()  # kinds of alert that may fire unlisted
    alerts: tuple[ExpectedAlert, ...] = ()
    at_most: Mapping[Score, float] = {}
    at_least: Mapping[Score, float] = {}

    @classmethod
    def load(cls, path: Path) -> "Expectations":
        return read_toml(path, cls)

    def differences(
        self, alerts: Iterable[Mapping[str, Any]], scores: Mapping[str, float]
    ) -> Iterator[str]:
        # Each alert's last message says how it ended.
        left = list({(_name(a["alert"], a["labels"]), a["started_at"]): a for a in alerts}.values())
        unmet = []
        for expected in self.alerts:
            match = next((a for a in left if expected.is_about(a) and not expected.fault(a)), None)
            if match:
                left.remove(match)
            else:
                unmet.append(expected)
        for expected in unmet:
            name = _name(expected.alert, expected.labels)
            if closest := next(filter(expected.is_about, left), None):
                left.remove(closest)
                yield f"~ {name} {expected.fault(closest)}"
            else:
                yield f"- {name} did not fire"
        for alert in left:
            if alert["alert"] not in self.ignore:
                yield f"+ {alert['alert']} fired at {alert['started_at']}: {alert['summary']}"
        for sign, word, limits in ((1, "most", self.at_most), (-1, "least", self.at_least)):
            for score, limit in limits.items():
                if score not in scores:
                    yield f"- {score} was never scored"
                elif sign * scores[score] > sign * limit:
                    yield f"~ {score} is {scores[score]:g}, and should be at {word} {limit:g}"


def _name(alert: str, labels: Mapping[str, str]) -> str:
    return " ".join([alert, *(f"{name}={value}" for name, value in sorted(labels.items()))])
