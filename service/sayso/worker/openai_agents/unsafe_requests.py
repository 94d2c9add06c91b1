"""Model requests that may not simply be sent again, although they carry no approval.

The provider can run tools while it answers. If such a request gets no answer, they may have run.
A step that bars a repeat is committed first, and taken back once the answer is recorded.
"""

import itertools
from typing import Any

from agents import Model, ModelRetryAdviceRequest, ProgrammaticToolCallingTool, ShellTool
from msgspec.structs import replace

from sayso.wire.base import Object, member, objects
from sayso.wire.steps import Step, StepReport
from sayso.worker.halt import TryAgain
from sayso.worker.openai_agents.agent_journal import AgentJournal


def _unasked_names(config: Any) -> list[str]:
    """The tools that a hosted MCP server runs without asking. `*` stands for unknown names."""
    required = config.get("require_approval") or "always"
    if required == "always":
        return []
    allowed = config.get("allowed_tools")
    names = (allowed if isinstance(allowed, list) else member(allowed, "tool_names")) or ["*"]
    never = member(required, "never")
    if never and never.get("tool_names"):
        return [name for name in never["tool_names"] if names == ["*"] or name in names]
    always = member(required, "always", "tool_names") or []
    return [name for name in names if name not in always]


def _reaches_the_network(container: Any) -> bool:
    """Of a hosted container. One that is only referred to has a policy that is out of sight."""
    if isinstance(container, str) or member(container, "type") == "container_reference":
        return True
    return member(container, "network_policy", "type") not in (None, "disabled")


def unasked_in(tools: list[Object]) -> list[str]:
    """What the provider could run by itself, with effects, in a request that has these tools."""
    found = []
    for tool in tools:
        if tool.get("type") == "programmatic_tool_calling":
            found.append("programmatic_tool_calling")
        elif tool.get("type") == "mcp":
            found += [f"{tool.get('server_label')}.{name}" for name in _unasked_names(tool)]
        elif tool.get("type") == "shell" and _reaches_the_network(tool.get("environment")):
            found.append("shell")
        elif tool.get("type") == "code_interpreter" and _reaches_the_network(tool.get("container")):
            found.append("code_interpreter")
    return found


def _as_sent(tool: Any) -> Object:
    """As much of the tool's entry in a request as says what the provider may do with it."""
    if isinstance(tool, ProgrammaticToolCallingTool):
        return {"type": "programmatic_tool_calling"}
    if isinstance(tool, ShellTool):
        return {"type": "shell", "environment": tool.environment}
    return dict(getattr(tool, "tool_config", {}))


def unasked_tools(request: Object) -> list[str]:
    """What the provider could run during this request."""
    settings = request["model_settings"]
    tools = [_as_sent(tool) for tool in request["tools"]]
    for overrides in (settings.extra_body, settings.extra_args):
        tools += objects(member(overrides, "tools"))
    found = unasked_in(tools)
    if request.get("prompt") and not (tools or request["handoffs"]):
        found.append("prompt")  # a stored prompt then brings its own tools, which are out of sight
    return found


def _notice(resolved: Step) -> Object:
    text = (
        f"An earlier attempt at this request was cut off. An operator confirmed that "
        f"{resolved.name} took effect, so do not repeat it. The result: {resolved.output}"
    )
    return {"role": "developer", "content": text}


class RepeatGuard:
    """Keeps one model request from going out twice without a person's word."""

    def __init__(
        self, journal: AgentJournal, request_key: str, model: Model, request: Object
    ) -> None:
        self._journal = journal
        self._request_key = request_key
        self._model = model
        self._request = request
        self._told: set[str] = set()
        self._key = ""
        self.steps: list[StepReport] = []

    def _guard_step(self, name: str) -> StepReport:
        return StepReport(key=self._key, kind="tool", name=name, status="started")

    def prepare(self) -> list[StepReport]:
        """The steps that must be committed as started before the request goes out."""
        journal = self._journal
        if self._request_key in journal.unanswered_requests:  # the SDK's own retry policy has asked
            cause = journal.registration.describe(journal.model_errors[-1])
            journal.halt(TryAgain(cause))
        for number in itertools.count():
            self._key = f"unanswered:{self._request_key}:{number}"
            if (resolved := journal.finished.get(self._key)) is None:
                break
            if resolved.resolution == "done" and self._key not in self._told:
                self._told.add(self._key)
                self._request["input"] = [*self._request["input"], _notice(resolved)]
        if names := unasked_tools(self._request):
            may_repeat = journal.registration.idempotent
            once = [
                name
                for name in names
                if name not in may_repeat and f"{name.partition('.')[0]}.*" not in may_repeat
            ]
            # One that may be repeated is reported all the same, since a hold must stop it.
            self.steps = [replace(self._guard_step(", ".join(names)), repeatable=not once)]
        return self.steps

    def lifted(self) -> list[StepReport]:
        """The reports that go with the request's answer."""
        return [replace(step, status="withdrawn") for step in self.steps]

    async def failed(self, error: BaseException, *, answered: bool) -> None:
        if any(step.repeatable for step in self.steps):
            await self._journal.withdraw(*self.steps)
            self.steps = []
        if not self.steps and self._provider_forbids_repeat(error, answered=answered):
            self.steps = [self._guard_step("the model request")]
            await self._journal.report(*self.steps)
        for step in self.steps:
            self._journal.unanswered_requests[self._request_key] = step

    def _provider_forbids_repeat(self, error: BaseException, *, answered: bool) -> bool:
        if not isinstance(error, Exception):
            return False
        conversation_id = self._request.get("conversation_id")
        if answered and conversation_id:  # the conversation may hold the request's items by now
            return True
        asked = ModelRetryAdviceRequest(
            error=error,
            attempt=1,
            stream=answered,
            previous_response_id=self._request.get("previous_response_id"),
            conversation_id=conversation_id,
        )
        advice = self._model.get_retry_advice(asked)
        return advice is not None and advice.replay_safety == "unsafe"
