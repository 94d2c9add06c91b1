"""Log output: readable on a terminal, JSON lines elsewhere."""

import logging
import sys
from typing import Any

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from sayso.text import visible


def _escape(_logger: WrappedLogger, _level: str, event: EventDict) -> EventDict:
    return {
        key: visible(value, keep="\n" if key == "exception" else "")
        if isinstance(value, str)
        else value
        for key, value in event.items()
    }


def _processors() -> list[Processor]:
    render: list[Processor] = [structlog.processors.JSONRenderer()]
    if sys.stderr.isatty():
        render = [
            _escape,
            structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback),
        ]
    return [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        # Plain tracebacks: the richer kinds print local variables, and those hold keys.
        structlog.processors.format_exc_info,
        *render,
    ]


def library() -> Any:
    """For code in the application's process: its structlog set-up if it has one.

    The default prints to stdout.
    """
    if structlog.is_configured():
        return structlog.get_logger()
    return structlog.wrap_logger(structlog.WriteLogger(sys.stderr), processors=_processors())


def configure(level: int = logging.INFO) -> None:
    structlog.configure(
        processors=_processors(),
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
