"""Alerts that fire once and resolve once."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlencode

from graphstore.alerts import Alert
from linkcast.text import rfc3339
from netmodel.topology import Topology


@dataclass(frozen=True)
class Condition:
    """Something that is wrong now. `subject` says what it is about, and so which alert it is."""

    subject: Mapping[str, str]
    summary: str
    evidence: Mapping[str, Any]
    severity: str = "warning"
    labels: Mapping[str, str] | None = None  # in addition to the subject's


def identity(alert: str, subject: Mapping[str, str]) -> str:
    return f"{alert}?{urlencode(sorted(subject.items()), safe='/:>,')}"


def link_labels(topology: Topology, series: str) -> dict[str, str]:
    link = topology.link_of_series.get(series)
    if not link:
        return {}
    site = topology.nodes[topology.node_index[link.src]].site
    labels = {"device": link.src, "interface": link.interface, "site": site, "role": link.role}
    return {name: value for name, value in labels.items() if value}


def transitions(
    firing: Mapping[str, Alert],
    alert: str,
    conditions: Iterable[Condition],
    held: Callable[[Alert], bool],
    now: float,
    resolve_after: float,
) -> list[Alert]:
    """The alerts of this kind that change, given all that is wrong now.

    One that is no longer among the conditions stays while `held` says so: near its limit, or with
    no evidence either way. Then it resolves after `resolve_after` seconds of unbroken calm.
    """
    raised = {identity(alert, condition.subject): condition for condition in conditions}
    changed = [
        Alert(key, now, alert, c.severity, {**(c.labels or {}), **c.subject}, c.summary, c.evidence)
        for key, c in raised.items()
        if key not in firing
    ]
    for key, old in firing.items():
        if old.alert != alert:
            continue
        if key in raised or held(old):
            new = replace(old, calm_since=None)
        else:
            since = now if old.calm_since is None else old.calm_since
            # Live runs start a little early or late, which must not cost a whole step.
            calm = now - since >= 0.9 * resolve_after
            new = replace(old, calm_since=since, resolved_at=now if calm else None)
        if new != old:
            changed.append(new)
    return changed


def message(alert: Alert) -> dict[str, Any]:
    body = {
        "alert": alert.alert,
        "state": "firing" if alert.resolved_at is None else "resolved",
        "severity": alert.severity,
        "started_at": rfc3339(alert.started_at),
        "labels": dict(sorted(alert.labels.items())),
        "summary": alert.summary,
        "evidence": alert.evidence,
    }
    return body if alert.resolved_at is None else body | {"resolved_at": rfc3339(alert.resolved_at)}
