"""Logs go to standard error: as JSON lines, or for people when it is a terminal."""

import logging
import re
import sys
import time
from collections.abc import MutableMapping
from typing import Any

import structlog
from structlog import dev, processors

_QUIET_SECONDS = 30
_REMEMBERED = 1000


class _Repeats:
    """An outage fails every retry the same way, so say a warning only now and then."""

    def __init__(self) -> None:
        self._said: dict[str, tuple[float, int]] = {}

    def __call__(self, _: Any, level: str, event: MutableMapping[str, Any]) -> Any:
        if level == "warning":
            if len(self._said) > _REMEMBERED:
                self._said.clear()
            key, now = repr(event), time.monotonic()
            said_at, skipped = self._said.get(key, (-float("inf"), 0))
            if now - said_at < _QUIET_SECONDS:
                self._said[key] = said_at, skipped + 1
                raise structlog.DropEvent
            self._said[key] = now, 0
            if skipped:
                event["repeated"] = skipped
        return event


def _shorten_error(_: Any, __: str, event: MutableMapping[str, Any]) -> Any:
    """SQLAlchemy follows the cause with the statement and a link, of no use to operators."""
    if isinstance(error := event.get("error"), str):
        event["error"] = " ".join(re.split(r"\n\[SQL|\n\(Background", error)[0].split())
    return event


class _Libraries(logging.Handler):
    """Gives what libraries log the same form as the rest."""

    def emit(self, record: logging.LogRecord) -> None:
        log = structlog.get_logger().bind(logger=record.name, message=record.getMessage())
        level = min(record.levelno, logging.ERROR if record.exc_info else logging.WARNING)
        log.log(level, "library_message", exc_info=record.exc_info)


def configure(level: int = logging.INFO) -> None:
    render = dev.ConsoleRenderer if sys.stderr.isatty() else processors.JSONRenderer
    structlog.configure(
        processors=[
            _shorten_error,
            _Repeats(),
            processors.add_log_level,
            processors.TimeStamper("iso"),
            processors.format_exc_info,  # plain text: a richer traceback would show secrets
            render(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
    # Never lower: the Kafka client's debug lines hold its settings, password and all.
    logging.basicConfig(level=logging.WARNING, handlers=[_Libraries()], force=True)
    # It reports each attempt to connect, where we report the outcome.
    kafka = logging.getLogger("kafka")
    kafka.handlers, kafka.propagate = [logging.NullHandler()], False
    # So does the pool, with a traceback for each connection that an outage broke.
    logging.getLogger("sqlalchemy.pool").setLevel(logging.CRITICAL)
    logging.captureWarnings(True)
