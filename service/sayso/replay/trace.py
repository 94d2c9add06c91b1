"""A trace: one recorded run, and its file.

In memory every request is whole; on disk it is a difference.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from sayso.errors import SaysoError
from sayso.wire import request_delta
from sayso.wire.base import Object, member
from sayso.wire.exports import Export
from sayso.wire.runs import PYTHON_SDK
from sayso.wire.steps import Step, StepReport
from sayso.wire.worker_data import ToolData
from sayso.worker.openai_agents import hosted_errors

FORMAT = "sayso-trace/1"


def is_a_trip(error: str | None) -> bool:
    """Whether a run's error is that of a guardrail."""
    return (error or "").partition(":")[0].endswith("TripwireTriggered")


class Exchange(Struct, tag="model", tag_field="kind", omit_defaults=True):
    """`response` is what the runner got, `wire` what the server sent, `events` a stream with no
    wire.
    """

    key: str
    agent: str
    path: list[str]
    request: Object
    response: Object
    seconds: float
    wire: Object | None = None
    events: list[Object] | None = None
    streamed_text: str | None = None
    turn: Object = {}
    queued_input: list[str] = []
    inputs_taken: int | None = None
    aside: bool = False
    asked_at: str | None = None
    endpoint: Object | None = None
    safeguards: list[str] | None = None

    @property
    def line(self) -> str:
        return self.key.rpartition(":")[0]

    @property
    def answered_by(self) -> str | None:
        last = (member(self.wire, "events") or [member(self.wire, "body")])[-1]
        name: str | None = member(last, "model") or member(last, "response", "model")
        return name


class ToolCall(Struct, tag="tool", tag_field="kind", omit_defaults=True):
    """`output` is from before the tool's guardrails."""

    key: str
    name: str
    call_id: str | None
    arguments: str | None
    output: str | None
    data: Object
    raised: str | None = None
    resolution: Literal["done", "skip"] | None = None
    cut_off: bool = False
    facts: Object | None = None

    @property
    def details(self) -> ToolData:
        return ToolData.read(self.data)

    @property
    def is_stand_in(self) -> bool:
        """Whether the output is an admin's or Sayso's, since the tool gave none."""
        return self.cut_off or self.resolution is not None


class Decided(Struct, omit_defaults=True):
    id: str
    agent: str
    tool: str
    call_id: str
    arguments: str
    approved: bool
    message: str | None = None
    # What ran in place of `arguments`, and what a reviewer gave in place of the tool.
    edited_arguments: str | None = None
    answer: str | None = None
    facts: Object | None = None


class RecordedLeg(Struct, omit_defaults=True):
    steps: list[Exchange | ToolCall] = []
    pause: list[Decided] = []
    streamed: bool = False
    guardrails: list[list[str]] = []
    handoffs: list[list[str]] = []
    mcp_tools: dict[str, list[Object]] = {}
    unfiltered_servers: list[str] = []

    @property
    def exchanges(self) -> list[Exchange]:
        return [step for step in self.steps if isinstance(step, Exchange)]

    @property
    def calls(self) -> list[ToolCall]:
        return [step for step in self.steps if isinstance(step, ToolCall)]


class Trace(Struct, kw_only=True):
    """A run that was submitted starts from `snapshot`, and its first leg is only that pause."""

    format: str = FORMAT
    run_id: str
    agent: str
    agent_version: str | None = None
    recorded_at: str
    packages: dict[str, str]
    session_id: str | None = None
    tenant: str | None = None
    metadata: Object = {}
    # Only for redaction to search for. It is in no file.
    requested_by: str | None = None
    history: list[Object] | None = None
    input: str | list[Object] | None = None
    context: Any = None
    max_turns: int | None = None
    start_with: str | None = None
    memo: Object = {}
    snapshot: Object | None = None
    legs: list[RecordedLeg]
    output: Any = None
    error: str | None = None

    @property
    def exchanges(self) -> list[Exchange]:
        return [each for leg in self.legs for each in leg.exchanges]

    @property
    def calls(self) -> list[ToolCall]:
        return [each for leg in self.legs for each in leg.calls]

    @property
    def decided(self) -> list[Decided]:
        return [each for leg in self.legs for each in leg.pause]

    @property
    def has_tripped(self) -> bool:
        return is_a_trip(self.error)

    def tokens(self) -> tuple[int, int]:
        usages = [each.response.get("usage") or {} for each in self.exchanges]
        read = sum(each.get("input_tokens") or 0 for each in usages)
        written = sum(each.get("output_tokens") or 0 for each in usages)
        return read, written


def leg_of(
    steps: Iterable[Step | StepReport], notes: Object, previous: dict[str, Object]
) -> RecordedLeg:
    """`previous` has each line's last request, and is brought up to date."""
    leg = msgspec.convert(
        {name: notes[name] for name in RecordedLeg.__struct_fields__ if name in notes}, RecordedLeg
    )
    for step in steps:
        data = json.loads(json.dumps(step.data or {}))
        if step.blocked_by:  # today's guardrails give their own verdict
            continue
        if step.status == "finished" and step.kind == "tool":
            resolution = getattr(step, "resolution", None)
            leg.steps.append(
                ToolCall(
                    key=step.key,
                    name=step.name,
                    call_id=step.call_id,
                    arguments=step.arguments,
                    output=step.output,
                    data=data,
                    raised=step.raised,
                    resolution=resolution,
                    cut_off=getattr(step, "cut_off", False),
                    facts=step.facts,
                )
            )
        elif step.status == "finished":
            exchange = msgspec.convert({"key": step.key, "agent": step.name, **data}, Exchange)
            exchange.request = previous[exchange.line] = request_delta.expand(
                exchange.request, previous.get(exchange.line, {})
            )
            leg.steps.append(exchange)
    return leg


def from_export(export: Export) -> Trace:
    run = export.run
    first = export.legs[0]
    if run.format != PYTHON_SDK or any(each.notes is None for each in export.legs):
        raise SaysoError(f"Run {run.id} was not recorded by the Python library from start to end.")
    if run.error and member(export.legs[-1].notes, "model_failed"):
        raise SaysoError(
            f"Run {run.id} failed on an error from the model, which leaves no response to replay."
        )
    if any(member(each.notes, "sandbox_lost") for each in export.legs):
        raise SaysoError(f"Run {run.id} lost its sandbox on the way, which no replay can repeat.")
    for step in export.steps:
        if step.kind == "tool" and ToolData.read(step.data).was_cut_short:
            raise SaysoError(
                f"In run {run.id}, an error from the model or a timeout stopped the agent behind "
                f"{step.name!r}, which leaves no response to replay."
            )
    previous: dict[str, Object] = {}
    legs = [RecordedLeg()] * first.leg
    legs += [
        leg_of((s for s in export.steps if s.leg == each.leg), each.notes or {}, previous)
        for each in export.legs
    ]
    for approval, decision in zip(export.approvals, export.decisions, strict=True):
        decided = Decided(
            id=approval.id,
            agent=approval.agent,
            tool=approval.tool,
            call_id=approval.call_id,
            arguments=approval.original_arguments_raw or approval.arguments_raw,
            edited_arguments=decision.arguments_raw,
            answer=decision.answer,
            facts=approval.facts,
            approved=decision.approved,
            message=decision.message,
        )
        legs[approval.leg - 1].pause.append(decided)
    return Trace(
        run_id=run.id,
        agent=run.agent,
        agent_version=run.agent_version,
        recorded_at=run.created_at.isoformat(),
        packages=member(first.notes, "packages"),
        session_id=run.session_id,
        tenant=run.tenant,
        metadata=run.metadata,
        requested_by=run.requested_by,
        history=member(first.notes, "history"),
        **(first.start or {}),
        snapshot=json.loads(first.snapshot) if first.snapshot else None,
        legs=legs,
        output=run.output,
        error=run.error,
    )


def save(trace: Trace, path: Path) -> None:
    document = msgspec.to_builtins(trace)
    del document["requested_by"]
    document["usage"] = dict(zip(("input_tokens", "output_tokens"), trace.tokens(), strict=True))
    hashes: dict[str, Object] = {}
    stored = (
        step for leg in document["legs"] for step in leg.get("steps", []) if step["kind"] == "model"
    )
    for exchange, step in zip(trace.exchanges, stored, strict=True):
        step["request"], hashes[exchange.line] = request_delta.shrink(
            exchange.request, hashes.get(exchange.line, {})
        )
    # The error handler writes a lone surrogate as the escape that JSON has for it.
    text = json.dumps(document, indent=1, ensure_ascii=False) + "\n"
    path.write_text(text, encoding="utf-8", errors="backslashreplace")


def load(path: Path) -> Trace:
    try:
        document = hosted_errors.mended_throughout(json.loads(path.read_bytes()))
        if (format := member(document, "format")) != FORMAT:
            raise ValueError(
                f"its format is {format!r}, and this version of Sayso reads {FORMAT!r}"
            )
        trace = msgspec.convert(document, Trace)
        previous: dict[str, Object] = {}
        for each in trace.exchanges:
            each.request = previous[each.line] = request_delta.expand(
                each.request, previous.get(each.line, {})
            )
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise SaysoError(f"{path} is not a trace that can be read: {error}.") from None
    return trace
