"""The console as one HTML file: its own scripts, and the answers that the API gave them."""

import asyncio
import gzip
import re
from base64 import b64encode
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Any

import httpx
import msgspec
import structlog

from linkcast.api.app import create_app
from linkcast.console import STATIC
from linkcast.console.page import render
from linkcast.reader import Reader
from linkcast.text import rfc3339

log = structlog.get_logger()

# Each is divided by the number of links, so that a large network's report stays small and quick.
_FRAME_LINKS, _PAGE_LINKS = 12_000, 4_000
_FEWEST, _MOST_FRAMES, _MOST_PAGES = 8, 160, 40
_WHOLE_HISTORY = "400d"


def write_report(reader: Reader, out: Path) -> None:
    answers = asyncio.run(_ask(reader))
    packed = gzip.compress(msgspec.json.encode(answers), 3, mtime=0)
    imports = {path.name: _inlined(path) for path in sorted(STATIC.glob("*.js"))}
    render("report.html", out, answers=b64encode(packed).decode(), imports={"imports": imports})


def _inlined(module: Path) -> str:
    """A `data:` URL has no folder, so its imports go by bare names, through an import map."""
    source = re.sub(rb'(from |import\()"\./', rb'\1"', module.read_bytes())
    return f"data:text/javascript;base64,{b64encode(source).decode()}"


async def _ask(reader: Reader) -> dict[str, Any]:
    """By route, then by link or time. A route that fails leaves its error for the page to show."""
    answers: dict[str, Any] = defaultdict(dict)
    token = reader.settings.api.token
    client = httpx.AsyncClient(
        transport=httpx.ASGITransport(create_app(reader), raise_app_exceptions=False),
        base_url="http://localhost/v1/",
        headers={"authorization": f"Bearer {token and token.get_secret_value()}"},
    )

    async def ask(route: str, **parameters: str | int) -> Any:
        response = await client.get(route, params=parameters)
        if response.is_server_error:
            log.warning("report_incomplete", route=route)
        answer = answers[route][parameters.get("link") or parameters.get("at", "")] = (
            response.json()
        )
        return answer

    status, alerts = await ask("status"), (await ask("alerts", limit=2000))["items"]
    links = [link["link"] for link in (await ask("links", limit=10_000))["items"]]
    for route in ("map", "scores", "data-health"):
        await ask(route)
    for route in ("models", "capacity"):
        await ask(route, limit=10_000)
    await ask("peaks", span=_WHOLE_HISTORY)
    answers["csv"] = (await client.get("capacity.csv")).text

    def affordable(budget: int, most: int) -> int:
        return min(most, max(_FEWEST, budget // max(1, len(links))))

    for time in _frames(status, alerts, affordable(_FRAME_LINKS, _MOST_FRAMES)):
        await ask("map", at=rfc3339(time))
    alerted = [alert["labels"]["link"] for alert in alerts if "link" in alert["labels"]]
    for link in list(dict.fromkeys(alerted + links))[: affordable(_PAGE_LINKS, _MOST_PAGES)]:
        await ask("link", link=link, span=_WHOLE_HISTORY)
        await ask("link/probes", link=link, span=_WHOLE_HISTORY, limit=20)
        await ask("link/demands", link=link, limit=20)
        await ask("alerts", link=link, limit=200)
    return answers


def _frames(status: dict[str, Any], alerts: list[dict[str, Any]], count: int) -> set[int]:
    """Times spread over the history and the forecast, and those at which alerts fired."""

    def epoch(time: str) -> int:
        return int(datetime.fromisoformat(time).timestamp()) // step * step

    step: int = status["step_s"]
    first, latest = epoch(status["history_start"]), epoch(status["latest"])
    last = epoch(status["forecast_end"] or status["latest"])
    past = range(latest, first - 1, -step * (1 + (latest - first) // step // count))
    future = range(last, latest, -step * (1 + 4 * (last - latest) // step // count))
    fired = (epoch(alert["started_at"]) for alert in alerts[: count // 4])
    return {*past, *future, *(time for time in fired if first <= time <= last)}
