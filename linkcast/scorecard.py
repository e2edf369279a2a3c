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


def read_stream(out: Path, stream: str) -> Iterator[dict[str, Any]]:
    with (out / f"{stream}.jsonl").open("rb") as file:
        yield from map(msgspec.json.decode, file)


def overall_scores(out: Path) -> dict[str, float]:
    """The median, over the replay, of each rolling score."""
    rows = [
        row | {"baseline_p90_ape": row["baseline"]["p90_ape"]} for row in read_stream(out, "scores")
    ]
    names = ("p90_ape", "baseline_p90_ape", "p90_under", "p90_over", "coverage")
    return {name: median(row[name] for row in rows) for name in names} if rows else {}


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
    if scores := overall_scores(out):
        rows.append(
            (
                "Rolling scores, median",
                "p90 APE {p90_ape:.1%} (baseline {baseline_p90_ape:.1%}), under {p90_under:.1%}, "
                "over {p90_over:.1%}; the 0.9 quantile covers {coverage:.1%}".format(**scores),
            )
        )
    rows.append(("Alerts", ", ".join(f"{n} {kind}" for kind, n in sorted(fired.items())) or "none"))
    rows.append(("Output", f"{out}; open report.html there"))
    print_table("Scorecard", ("", ""), rows)
