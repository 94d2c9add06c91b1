"""OpenTelemetry's SDK, set up from its standard variables. `tracing` decides if it is loaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points

from opentelemetry import trace
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.trace import Link, Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from sayso.installed import VERSION
from sayso.tracing import Attributes, setting

_W3C = TraceContextTextMapPropagator()


def _exporter(name: str) -> SpanExporter:
    if name == "otlp":
        protocol = setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or setting(
            "OTEL_EXPORTER_OTLP_PROTOCOL"
        )
        name = "otlp_proto_grpc" if protocol == "grpc" else "otlp_proto_http"
    for installed in entry_points(group="opentelemetry_traces_exporter", name=name):
        exporter: SpanExporter = installed.load()()
        return exporter
    raise ValueError(f"The OTEL_* variables ask for the exporter {name!r}, which is not installed.")


def _own_provider(exporters: list[str]) -> TracerProvider:
    given = OTELResourceDetector().detect().attributes
    provider = TracerProvider(resource=Resource.create({SERVICE_NAME: "sayso", **given}))
    for name in exporters:
        provider.add_span_processor(BatchSpanProcessor(_exporter(name)))
    return provider


class Spans:
    def __init__(self, *, exporters: list[str]) -> None:
        """An application that has set up a provider of its own keeps it."""
        provider = trace.get_tracer_provider()
        if isinstance(provider, trace.ProxyTracerProvider):
            provider = _own_provider(exporters)
        self._tracer = provider.get_tracer("sayso", VERSION)

    @contextmanager
    def span(
        self, name: str, attributes: Attributes, *, parent: str | None, is_request: bool = False
    ) -> Iterator[Span]:
        """A span that goes under another parent links to the one that was current."""
        current = trace.get_current_span().get_span_context()
        with self._tracer.start_as_current_span(
            name,
            context=_W3C.extract({"traceparent": parent}) if parent else None,
            kind=SpanKind.SERVER if is_request else SpanKind.INTERNAL,
            attributes=attributes,
            links=[Link(current)] if parent and current.is_valid else [],
            # Both would copy the error's text, which can quote arguments.
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                yield span
            except Exception as error:
                self.fail(type(error).__name__)
                raise

    def fail(self, kind: str) -> None:
        """Mark the current span."""
        span = trace.get_current_span()
        span.set_attribute("error.type", kind)
        span.set_status(StatusCode.ERROR)

    def traceparent(self) -> str | None:
        carrier: dict[str, str] = {}
        _W3C.inject(carrier)
        return carrier.get("traceparent")
