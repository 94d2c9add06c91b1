"""A worker process with a real tracing library. Nothing is exported.

Arguments: the library, when it is set up, and a folder. Prints what became of each run.
"""

import asyncio
import json
import sys
from pathlib import Path

from agents import RunHooks, Runner, set_trace_processors, set_tracing_disabled
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from sayso import Client, Sayso
from tests.support import shapes
from tests.support.model import Ledger, Model

spans = InMemorySpanExporter()
sentry_envelopes = []


def sentry():
    import sentry_sdk
    from sentry_sdk.transport import Transport

    class InMemory(Transport):
        def capture_envelope(self, envelope):
            sentry_envelopes.append(envelope)

    sentry_sdk.init(dsn="http://key@127.0.0.1:9/1", transport=InMemory, traces_sample_rate=1)


def logfire():
    import logfire

    processors = [SimpleSpanProcessor(spans)]
    logfire.configure(send_to_logfire=False, console=False, additional_span_processors=processors)
    logfire.instrument_openai_agents()
    logfire.instrument_openai()


def openinference():
    from openinference.instrumentation.openai import OpenAIInstrumentor
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    OpenAIAgentsInstrumentor().instrument(tracer_provider=provider)
    OpenAIInstrumentor().instrument(tracer_provider=provider)


def traced_a_model_request():
    if "sentry_sdk" in sys.modules:
        sys.modules["sentry_sdk"].flush()
    names = [span.name.lower() for span in spans.get_finished_spans()]
    return any("response" in name for name in names) or any(
        b"gen_ai.chat" in each.serialize() for each in sentry_envelopes
    )


async def approve_all(run_id):
    async with Client() as client:
        async for approval in client.list_approvals(run_id=run_id, status="pending"):
            await client.approve(approval.id)


async def main(set_up, moment, folder):
    set_trace_processors([])  # the SDK's own exporter goes, and the libraries add theirs
    set_tracing_disabled(False)
    pending = [set_up]

    def reach(name):
        if name == moment and pending:
            pending.pop()()

    class MidRun(RunHooks):
        async def on_tool_end(self, *_):
            reach("during")

    reach("before")
    sayso = Sayso()
    reach("after")
    outcomes = {}
    for name, streamed, failures in [
        ("mixed", False, [500, 500]),
        ("mixed", True, [500, 500]),
        ("nested", False, [500]),
        ("shell", True, [500]),
        ("round_trip", False, []),
    ]:
        label = f"{name}{' streamed' if streamed else ''}"
        ledger = Ledger(folder / label)
        with Model(
            ledger, shapes.SHAPES["handoff" if name == "round_trip" else name].scripts
        ) as model:
            agent = shapes.build("handoff" if name == "round_trip" else name, model.url, ledger)
            sayso.register(agent, name=label, hooks=MidRun())
            if name == "round_trip":  # Sentry clones the first agent, which then has a namesake
                agent.handoffs[0].handoffs.append(agent)
                run = await sayso.submit(await Runner.run(agent, "Go"))
            else:
                run = await shapes.start(sayso, label, streamed)
            model.failures = failures
            run = await shapes.finish(sayso, approve_all, run.id, streamed)
        outcomes[label] = [run.stuck.reason if run.stuck else run.status, ledger.effects]
    print(json.dumps({"outcomes": outcomes, "traced": traced_a_model_request()}))


if __name__ == "__main__":
    library, moment, folder = sys.argv[1:]
    asyncio.run(main(globals()[library], moment, Path(folder)))
