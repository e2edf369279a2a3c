"""An output stream as lines for a terminal."""

import json
import sys
from collections.abc import Iterator

from ingest.clients import KafkaSettings
from ingest.playback import read_topics
from linkcast.terminal import printable

_REMEMBERED = 100_000  # ids; a repeat follows its original closely


def lines(kafka: KafkaSettings, topic: str, since: float, until: float, raw: bool) -> Iterator[str]:
    """Each message once, although Kafka may hold it twice."""
    seen: dict[str, None] = {}
    for message in read_topics(kafka, [topic], since, until):
        try:
            body = json.loads(message.value or b"")
            if body["id"] in seen:
                continue
            seen[body["id"]] = None
            line = json.dumps(body) if raw else _alert_line(body)
        except (ValueError, KeyError, TypeError):
            print(f"offset {message.offset} is not a linkcast message", file=sys.stderr)
            continue
        if len(seen) > _REMEMBERED:
            del seen[next(iter(seen))]
        yield line


def _alert_line(alert: dict[str, str]) -> str:
    state = alert["severity"].upper() if alert["state"] == "firing" else "resolved"
    line = f"{alert['issued_at']}  {state:<8}  {alert['alert']:<20}  {alert['summary']}"
    return printable(line.replace("\n", " "))
