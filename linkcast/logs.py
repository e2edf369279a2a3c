"""Logs go to standard error: as JSON lines, or for people when it is a terminal."""

import logging
import sys

import structlog
from structlog import dev, processors


def configure(level: int = logging.INFO) -> None:
    render = dev.ConsoleRenderer if sys.stderr.isatty() else processors.JSONRenderer
    structlog.configure(
        processors=[
            processors.add_log_level,
            processors.TimeStamper("iso"),
            processors.format_exc_info,  # plain text: a richer traceback would show secrets
            render(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )
