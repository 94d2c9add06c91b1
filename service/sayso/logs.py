"""Log output for the commands: readable on a terminal, JSON lines elsewhere."""

import logging
import sys

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from sayso.text import visible


def _escape(_logger: WrappedLogger, _level: str, event: EventDict) -> EventDict:
    return {
        key: visible(value, keep="\n" if key == "exception" else "") if isinstance(value, str) else value
        for key, value in event.items()
    }


def configure(level: int = logging.INFO) -> None:
    render: list[Processor] = [structlog.processors.JSONRenderer()]
    if sys.stderr.isatty():
        render = [_escape, structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            # Plain tracebacks: the richer kinds print local variables, and those hold keys.
            structlog.processors.format_exc_info,
            *render,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
