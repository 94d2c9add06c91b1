"""OpenTelemetry's real exporter, in real processes, against a collector on loopback."""

import asyncio
import re
import subprocess
import sys

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from sayso import tracing
from tests.support.server import SAYSO, environment
from tests.support.shapes import refund_call
from tests.support.stand_ins import serving

APP = """
from agents import Agent, OpenAIResponsesModel, function_tool
from openai import AsyncOpenAI
from sayso import Sayso

@function_tool(needs_approval=True)
def refund(order: str, cents: int) -> str:
    raise RuntimeError(f"CANARY {{order}}")

sayso = Sayso()
model = OpenAIResponsesModel("scripted", AsyncOpenAI(base_url={url!r}, api_key="sk-CANARY"))
sayso.register(Agent("support", model=model, tools=[refund]))
"""
# An application with tracing of its own.
CALLER = """
import asyncio
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from app import sayso

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
with trace.get_tracer("shop").start_as_current_span("checkout"):
    run = asyncio.run(sayso.run("support", "CANARY", session_id="CANARY", requested_by="CANARY"))
print(run.id)
"""


@pytest.fixture
async def exported(monkeypatch):
    """What the collector has been sent, by the processes that the test starts."""
    batches = []

    async def receive(request):
        batches.extend(ExportTraceServiceRequest.FromString(await request.read()).resource_spans)
        return web.Response(content_type="application/x-protobuf")

    async with serving([web.post("/v1/traces", receive)]) as url:
        assert tracing.spans() is None  # settled now, so that this process stays untraced
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        yield batches


def finish(*arguments, **options):
    return asyncio.to_thread(subprocess.run, arguments, capture_output=True, text=True, **options)


async def test_one_trace_follows_a_run_from_its_caller_to_the_worker_that_resumes_it(
    exported, own_service, model, tmp_path
):
    service = await own_service()
    model.scripts["scripted"] = [[refund_call(order="CANARY")]]
    (tmp_path / "app.py").write_text(APP.format(url=model.url))
    env = environment(url=service.url, key=service.worker.key)
    caller = await finish(sys.executable, "-c", CALLER, cwd=tmp_path, env=env, check=True)
    run_id = caller.stdout.strip()

    await asyncio.to_thread(service.server.stop)
    await asyncio.to_thread(service.server.start)
    await service.approve_all(run_id)
    env["OTEL_SERVICE_NAME"] = "shop-worker"
    with subprocess.Popen([*SAYSO, "worker", "app:sayso"], cwd=tmp_path, env=env) as worker:
        try:
            run = await service.reaches(run_id, "completed")
        finally:
            worker.terminate()
            await asyncio.to_thread(worker.wait)
    await asyncio.to_thread(service.server.stop)

    everything = [
        (
            next(
                a.value.string_value for a in batch.resource.attributes if a.key == "service.name"
            ),
            span,
        )
        for batch in exported
        for scope in batch.scope_spans
        for span in scope.spans
    ]
    everything.sort(key=lambda each: each[1].start_time_unix_nano)
    of_run = [each for each in everything if each[1].trace_id.hex() in run["traceparent"]]
    story = iter((service_name, span.name) for service_name, span in of_run)
    assert next(story)[1] == "checkout"
    for expected in [
        ("sayso", "POST /v1/runs"),
        ("sayso", "approval.requested"),
        ("sayso", "approval.approved"),
        ("shop-worker", "attempt"),
        ("shop-worker", "execute_tool refund"),
        ("sayso", "run.completed"),
    ]:
        assert expected in story
    by_id = {span.span_id: span for _, span in everything}
    assert all(span.parent_span_id in by_id for _, span in of_run[1:])
    by_name = {span.name: span for _, span in of_run}
    (link,) = by_name["approval.approved"].links
    assert by_id[link.span_id].name == "POST /v1/approvals/{approval_id}/approve"
    tool = by_name["execute_tool refund"]
    assert tool.status.code == tool.status.STATUS_CODE_ERROR
    for secret in ("CANARY", service.worker.key, service.reviewer.key):
        assert secret not in str(exported)


@pytest.mark.parametrize(
    ("variables", "is_loaded", "warning"),
    [
        ({}, False, ""),
        ({"OTEL_TRACES_EXPORTER": " None "}, False, ""),
        ({"OTEL_TRACES_EXPORTER": "console", "OTEL_SDK_DISABLED": "TRUE"}, False, ""),
        ({"OTEL_TRACES_EXPORTER": "Console"}, True, ""),
        ({"OTEL_TRACES_EXPORTER": "zipkin"}, True, "'zipkin', which is not installed"),
    ],
)
async def test_nothing_of_it_is_loaded_while_it_is_off(service, variables, is_loaded, warning):
    rule = {"name": "all", "when": "true", "action": "approve"}
    await service.admin.send("PUT", "/v1/policy", {"rules": [rule]})
    env = environment(url=service.url, key=service.worker.key) | variables
    asking = ["-X", "importtime", "-m", "sayso", "ask", "deploy", "--", "true"]
    result = await finish(sys.executable, *asking, env=env, check=True)
    assert bool(re.search(r"\| +opentelemetry", result.stderr)) == is_loaded
    assert ("execute_tool deploy" in result.stdout) == (is_loaded and not warning)
    assert warning in result.stderr
    (run,) = (await service.admin.get("/v1/runs"))["items"]
    assert run["traceparent"] is None
