"""The summary that ends a replay."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import msgspec

from graphstore import models, rejected
from graphstore.database import Store
from linkcast.replay import Tally
from linkcast.terminal import print_table
from linkcast.text import rfc3339
from netmodel.settings import format_duration

_SCORES = "p90_ape", "baseline_p90_ape", "p90_under", "p90_over", "coverage"
_SCORE_LINE = (
    "p90 APE {p90_ape:.1%} (baseline {baseline_p90_ape:.1%}), under {p90_under:.1%}, "
    "over {p90_over:.1%}; the 0.9 quantile covers {coverage:.1%}"
)


def read_stream(out: Path, stream: str) -> Iterator[dict[str, Any]]:
    with (out / f"{stream}.jsonl").open("rb") as file:
        yield from map(msgspec.json.decode, file)


def overall_scores(out: Path) -> dict[str, float]:
    """The median, over the replay, of each rolling score."""
    rows = _rolling_scores(out)
    return {name: median(row[name] for row in rows) for name in _SCORES} if rows else {}


def _rolling_scores(out: Path) -> list[dict[str, Any]]:
    return [r | {"baseline_p90_ape": r["baseline"]["p90_ape"]} for r in read_stream(out, "scores")]


def print_scorecard(store: Store, tally: Tally, out: Path) -> None:
    with store.engine.connect() as connection:
        rejections, trained = rejected.counts(connection), models.versions(connection)
    fired = Counter(a["alert"] for a in read_stream(out, "alerts") if a["state"] == "firing")
    rows: list[tuple[str, object]] = [("Messages", f"{tally.messages:,}")]
    if tally.messages:
        span = format_duration(tally.clock - tally.first)
        rows.append(("Recording", f"{span} from {rfc3339(tally.first)}"))
    rows.append(("Rejected", f"{sum(count for *_, count in rejections):,}"))
    rows += [("", f"{count:,} on {topic}: {reason}") for topic, reason, count in rejections[:10]]
    rows += [
        ("Not read", f"{count:,} on {topic}, which is not a native topic or in [[sources]]")
        for topic, count in tally.unread_topics.items()
    ]
    rows.append(("Models", ", ".join(f"{m.name} {m.status}" for m in trained) or "baselines only"))
    if scores := _rolling_scores(out):
        window = format_duration(scores[-1]["window_s"])
        rows.append((f"Scores, last {window}", _SCORE_LINE.format(**scores[-1])))
        rows.append(("Scores, median", _SCORE_LINE.format(**overall_scores(out))))
    rows.append(("Alerts", ", ".join(f"{n} {kind}" for kind, n in sorted(fired.items())) or "none"))
    rows.append(("Output", f"{out}; open report.html there"))
    print_table("Scorecard", ("", ""), rows)
