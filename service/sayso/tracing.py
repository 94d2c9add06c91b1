"""Spans for OpenTelemetry. Unless an OTEL_* variable asks for them, none of it is imported.

A span's name and attributes are ids and names, never content or an error's text.
"""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import TYPE_CHECKING

from sayso import logs

if TYPE_CHECKING:
    from sayso.otel import Spans

Attributes = Mapping[str, str | int]

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


def setting(variable: str) -> str:
    return os.environ.get(variable, "").strip().lower()


@cache
def spans() -> "Spans | None":
    """None while tracing is off. A mistake in its settings stops no run."""
    exporters = setting("OTEL_TRACES_EXPORTER") or ("otlp" if any(map(setting, _ENDPOINTS)) else "")
    if exporters in ("", "none") or setting("OTEL_SDK_DISABLED") == "true":
        return None
    try:
        from sayso.otel import Spans

        return Spans(exporters=exporters.replace(",", " ").split())
    except ImportError:
        logs.library().warning("tracing_off", cause="Install Sayso with its extra `otel`.")
    except ValueError as error:
        logs.library().warning("tracing_off", cause=str(error))
    return None


def span(
    name: str, attributes: Attributes, *, parent: str | None = None
) -> AbstractContextManager[object]:
    """`parent` is a W3C traceparent. By default it is the current span."""
    on = spans()
    return on.span(name, attributes, parent=parent) if on else nullcontext()


def traceparent() -> str | None:
    """Of the current span."""
    on = spans()
    return on.traceparent() if on else None


def fail(kind: str) -> None:
    """Mark the current span. `kind` is the name of an error's class."""
    if on := spans():
        on.fail(kind)
