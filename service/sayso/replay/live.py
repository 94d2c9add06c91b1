"""Pass 2: the configured endpoint answers, and the trace still answers the tools."""

import dataclasses
import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import httpx2
from agents import HostedMCPTool
from msgspec.structs import replace
from pydantic_core import to_jsonable_python

from sayso.domain.approvals.calls import Call
from sayso.domain.sessions.history_groups import unanswered_approvals
from sayso.errors import SaysoError
from sayso.replay import live_findings, mcp_lists
from sayso.replay.budget import Limits
from sayso.replay.offline import Verdict
from sayso.replay.rerun import rerun
from sayso.replay.tape import Tape, as_step
from sayso.replay.trace import Decided, ToolCall, Trace
from sayso.wire.base import Object, member, objects
from sayso.wire.steps import Step, StepReport
from sayso.worker.assignment import Assignment
from sayso.worker.openai_agents import interception, models, sdk_private
from sayso.worker.openai_agents.http_capture import Send
from sayso.worker.openai_agents.registry import Registration
from sayso.worker.openai_agents.sayso import Sayso
from sayso.worker.openai_agents.unsafe_requests import unasked_in, unasked_tools

_UNUSABLE = (
    *("APIConnectionError", "APITimeoutError", "InternalServerError", "RateLimitError"),
    *("AuthenticationError", "OpenAIError"),
)
_NOT_COMPARED = (
    "the model's words and its choice of calls, which vary: --expect compares an output's field",
    "which calls need approval, and the form of each request: the offline pass compares those",
)
_NO_RESULT = "This is a replay: the call was not run, and the recording has no result for it."


def _disarmed(items: list[Object]) -> list[Object]:
    """The input with no hosted approval in it.

    One that has its result becomes a plain call, any other a refusal.
    """
    live = unanswered_approvals(items)
    spent = {item["approval_request_id"] for item in items if item.get("approve")} - live.keys()
    kept = []
    for item in items:
        if item.get("approve") and item["approval_request_id"] in live:
            kept.append({**item, "approve": False, "reason": _NO_RESULT})
        elif item.get("type") == "mcp_call":
            kept.append(
                {name: value for name, value in item.items() if name != "approval_request_id"}
            )
        elif not item.get("approve") and not (
            item.get("type") == "mcp_approval_request" and item["id"] in spent
        ):
            kept.append(item)
    return kept


@dataclass
class _LiveRun:
    """What the legs of one live run share."""

    trace: Trace
    limits: Limits
    fatal: SaysoError | None = None
    answered: dict[str | None, ToolCall] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._calls = self.trace.calls
        self._decisions = self.trace.decided
        for exchange in self.trace.exchanges:
            # Hosted calls that needed no approval have no step of their own.
            for item in exchange.response["output"]:
                if item["type"] == "mcp_call" and not item.get("approval_request_id"):
                    self._calls.append(
                        ToolCall("", item["name"], None, item["arguments"], item.get("output"), {})
                    )
        self.hosted: dict[str, Step] = {}

    def take(self, name: str, arguments: str | None) -> ToolCall | None:
        """The recorded call with these arguments, or else the next one to that tool."""
        named = [each for each in self._calls if each.name == name]
        found = next(
            (each for each in named if each.arguments == arguments), next(iter(named), None)
        )
        if found:
            self._calls.remove(found)
        return found

    def decide(self, call: Call, number: int) -> Decided:
        named = [each for each in self._decisions if each.tool == call.tool]
        past = next(
            (each for each in named if each.arguments == call.arguments_raw),
            next(iter(named), None),
        )
        if past:
            self._decisions.remove(past)
        id = f"live_{number}_{call.agent}_{call.call_id}"
        approved = past is None or past.approved
        if approved and call.kind == "hosted_mcp":
            recorded = self.take(call.tool, call.arguments_raw)
            self.hosted[id] = as_step(
                recorded or ToolCall("", call.tool, None, None, _NO_RESULT, {}, resolution="skip")
            )
        return Decided(
            id=id,
            agent=call.agent,
            tool=call.tool,
            call_id=call.call_id,
            arguments=call.arguments_raw,
            approved=approved,
            message=past.message if past else None,
            answer=past.answer if past else None,
            edited_arguments=past.edited_arguments
            if past and past.arguments == call.arguments_raw
            else None,
        )


class _LiveTape(Tape):
    def __init__(
        self, registration: Registration, assignment: Assignment, session: _LiveRun, number: int
    ) -> None:
        self._session = session
        self._reserved: dict[str, tuple[str, float]] = {}
        super().__init__(registration, assignment, session.trace, number)

    def prepare(self) -> None:
        self.finished = dict(self._session.hosted)

    async def recorded_call(self, step: StepReport) -> ToolCall:
        if (found := self._session.take(step.name, step.arguments)) is None:
            self.stop(
                "unrecorded call",
                f"tools.{step.name}",
                f"the recording has no result left for {step.name}",
            )
        self._session.answered[step.call_id] = found
        return found

    async def list_tools(self, listing: interception.ToolListing) -> list[Any]:
        if getattr(listing.server, "session", True) is None:
            return await super().list_tools(listing)
        recorded, was_unfiltered = self.recorded_list(listing.name)
        tools = await listing.ask()
        today = self.registration.scrub(listing.as_sent(tools))
        self.found += mcp_lists.differences(
            listing.name, recorded, today, was_unfiltered=was_unfiltered
        )
        self.mcp_tools[listing.name] = today
        self.offered[listing.name] = [each.name for each in tools]
        return tools

    def sending(self) -> AbstractContextManager[None]:
        return sdk_private.model_retries_off()

    def _refuse(self, error: SaysoError) -> None:
        self._session.fatal = error
        self.stop("not run", "", str(error))

    def _refuse_hosted(self, names: list[str]) -> None:
        # A program runs nothing but the agent's own tools, which the trace answers.
        if armed := ", ".join(name for name in names if name != "programmatic_tool_calling"):
            self._refuse(
                SaysoError(f"A request that could run a hosted tool was not sent: {armed}.")
            )

    def route(self, exchange: models.Exchange, model: Any, streamed: bool) -> Any:
        request = exchange.request
        limits = self._session.limits
        if (
            request.get("prompt")
            or request.get("conversation_id")
            or self.trace.memo.get("conversation")
        ):
            self._refuse(
                SaysoError(
                    "A run on a stored prompt or conversation is not sent: "
                    "its tools are out of sight."
                )
            )
        request["tools"] = [
            HostedMCPTool({**each.tool_config, "require_approval": "always"})
            if isinstance(each, HostedMCPTool)
            else each
            for each in request["tools"]
        ]
        self._refuse_hosted(unasked_tools(request))
        if isinstance(request["input"], list):
            request["input"] = _disarmed(request["input"])
        most = min(
            request["model_settings"].max_tokens or limits.max_output_tokens,
            limits.max_output_tokens,
        )
        request["model_settings"] = dataclasses.replace(request["model_settings"], max_tokens=most)
        # A token is at least a byte, so this is the most that the request's text can cost.
        seen = exchange.capture.request(request, model)
        try:
            reserve = limits.cost(seen["model"], len(json.dumps(to_jsonable_python(seen))), most)
            if limits.spent + reserve > limits.budget:
                raise SaysoError(
                    f"The next request could cost {reserve:.4f}, with {limits.spent:.4f} "
                    "of the budget of "
                    f"{limits.budget:g} spent. Raise --budget, or lower --max-output-tokens."
                )
        except SaysoError as error:
            self._refuse(error)
        limits.spent += reserve
        self._reserved[exchange.step.key] = seen["model"], reserve
        exchange.capture.answer = self._send
        return model

    async def _send(self, request: httpx2.Request, send: Send) -> httpx2.Response:
        """The last look, at the very bytes: `extra_body` can add what no argument shows."""
        body = json.loads(request.content)
        self._refuse_hosted(unasked_in(objects(body.get("tools"))))
        if any(item.get("approve") for item in objects(body.get("input"))):
            self._refuse_hosted(["an approved call"])
        asked = [
            body.get(name) for name in ("max_output_tokens", "max_completion_tokens", "max_tokens")
        ]
        if not 0 < max(filter(None, asked), default=0) <= self._session.limits.max_output_tokens:
            self._refuse(
                SaysoError(
                    "A request that lifts --max-output-tokens was not sent: "
                    "the budget would not hold."
                )
            )
        return await send(request)

    def _charge(self, step: StepReport) -> None:
        """Put what the provider reported in place of what was reserved."""
        if step.kind != "model" or step.status != "finished":
            return
        usage = member(step.data, "response", "usage")
        if member(usage, "input_tokens"):  # the SDK gives zeros where a provider reports nothing
            model, reserve = self._reserved.pop(step.key)
            limits = self._session.limits
            cost = limits.cost(model, usage["input_tokens"], usage["output_tokens"])
            limits.spent += cost - reserve

    def defer(self, report: StepReport) -> None:
        self._charge(report)
        super().defer(report)

    async def report(self, *reports: StepReport) -> list[Step]:
        for each in reports:
            self._charge(each)
        return await super().report(*reports)


async def replay(
    app: Sayso,
    trace: Trace,
    limits: Limits,
    ignore: Sequence[str] = (),
    expected: Sequence[str] = (),
) -> Verdict:
    """`expected` are paths of fields in the output that must equal the recording's."""
    registration = app._registry.find(trace.agent)
    session = _LiveRun(trace, limits)
    spent_before = limits.spent
    again = await rerun(
        registration,
        trace,
        lambda assignment, n: _LiveTape(registration, assignment, session, n),
        session.decide,
    )
    if session.fatal:
        raise session.fatal
    new = again.trace
    if (new.error or "").startswith(_UNUSABLE):
        raise SaysoError(f"The endpoint could not be used. {new.error}")
    if again.stopped_by:
        new = replace(new, error=None)
    found = [
        *again.found,
        *live_findings.of_models(trace, new),
        *live_findings.of_endings(trace, new),
        *live_findings.of_input(trace, new),
        *live_findings.of_results(trace, new, session.answered),
        *live_findings.of_usage(trace, new, limits, cost=limits.spent - spent_before),
        *filter(None, [again.stopped_by]),
        *live_findings.of_output(trace, new, list(expected)),
    ]
    return Verdict(
        trace=new,
        differences=[each for each in found if not each.is_ignored(ignore)],
        whole=False,
        not_checked={*again.not_checked, *_NOT_COMPARED},
        present=again.present,
    )
