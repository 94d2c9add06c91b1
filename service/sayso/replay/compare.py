"""How two traces of one run differ, by meaning."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from sayso.replay.changes import ABSENT, brief, changes
from sayso.replay.difference import DROPPED, UNGATED, Difference
from sayso.replay.trace import Exchange, RecordedLeg, ToolCall, Trace
from sayso.wire.base import REDACTED, Object, member, objects

# The SDK makes a folder of this name for each local sandbox.
_NEW_WORKSPACE = re.compile(r"[\w/.-]*sandbox-local-\w+")
_BECAUSE_REDACTED = (
    ". Export has redacted a part of its arguments, which may be the cause: "
    "export the run again with --keep-field NAME"
)


def with_hint(detail: str, arguments: str | None) -> str:
    """For a difference in how a call's arguments are judged."""
    return detail + _BECAUSE_REDACTED if REDACTED in (arguments or "") else detail


def _comparable(request: Object) -> Object:
    """Tools by name and, for Chat Completions, the instructions apart from the conversation."""
    request = dict(request)
    if str(request.get("prompt_cache_key")).startswith("agents-sdk:"):
        # The SDK's own: random, or a session's hash.
        del request["prompt_cache_key"]
    if (messages := objects(request.get("messages"))) and messages[0].get("role") == "system":
        request |= {"instructions": messages[0]["content"], "messages": messages[1:]}
    if isinstance(instructions := request.get("instructions"), str):
        request["instructions"] = _NEW_WORKSPACE.sub("sandbox-local", instructions)
    tools = objects(request.get("tools"))
    names = (
        t.get("name") or member(t, "function", "name") or t.get("server_label") or t.get("type")
        for t in tools
    )
    return {**request, "tools": dict(zip(names, tools, strict=True))}


def content_differences(old: Any, new: Any, path: str, where: str) -> Iterator[Difference]:
    for place, dropped, detail in changes(old, new, path):
        yield Difference(DROPPED if dropped else "input content changed", place, detail, where)


def _exchange(old: Exchange, new: Exchange, where: str) -> Iterator[Difference]:
    before = _comparable(old.request)
    after = _comparable(new.request)
    if bool(before.get("stream")) != bool(after.get("stream")):
        # One leg's attempts can differ in this.
        before, after = (
            {**each, "stream": None, "stream_options": None} for each in (before, after)
        )
    kinds = {"model": "model changed", "instructions": "instructions", "tools": "tool schema"}
    for name in {**kinds, **before, **after}:
        values = before.get(name, ABSENT), after.get(name, ABSENT), f"request.{name}"
        if name in ("input", "messages"):
            yield from content_differences(*values, where)
        else:
            for path, _, detail in changes(*values):
                detail = (
                    f"{brief(values[0])} became {brief(values[1])}" if name == "model" else detail
                )
                yield Difference(kinds.get(name, "settings"), path, detail, where)
    if old.endpoint and new.endpoint:
        for path, _, detail in changes(old.endpoint, new.endpoint, "endpoint"):
            yield Difference("endpoint changed", path, detail, where)
    was = list(before["tools"])
    now = list(after["tools"])
    if was != now and set(was) == set(now):
        yield Difference(
            "tool schema", "request.tool_order", f"{brief(was)} became {brief(now)}", where
        )
    both_streamed = None not in (old.streamed_text, new.streamed_text)
    for path, _, detail in (
        *changes(old.response["output"], new.response["output"], "response.output"),
        *(
            changes(old.streamed_text, new.streamed_text, "response.stream")
            if both_streamed
            else ()
        ),
    ):
        yield Difference("response read differently", path, detail, where)


def guardrail_differences(
    old: Sequence[list[str]], new: Sequence[list[str]], where: str
) -> Iterator[Difference]:
    """Where guardrails stop something else. `_lost_guardrails` covers those that let all pass."""
    before, after = ({tuple(each) for each in side if each[2] != "allow"} for side in (old, new))
    for kind, name, verdict in sorted(before ^ after):
        when = "now" if (kind, name, verdict) in after else "no longer"
        yield Difference(
            "guardrail result",
            f"guardrails.{name}",
            f"this {kind} guardrail {when} gives: {verdict}",
            where,
        )


def _lost_safeguards(
    old: list[str] | None, new: list[str] | None, owner: str, where: str
) -> Iterator[Difference]:
    if old is None or new is None:
        return
    for safeguard in (each for each in old if each not in new):
        kind, is_guardrail, name = safeguard.partition("put guardrail ")
        if safeguard == "gate":
            yield Difference(UNGATED, f"approvals.{owner}", f"{owner} has no gate now", where)
        elif is_guardrail:
            detail = f"{owner} had this {kind}put guardrail in the recording"
            yield Difference("guardrail no longer runs", f"guardrails.{name}", detail, where)
        else:
            detail = f"{owner} has lost its {safeguard}"
            yield Difference("safeguard removed", f"safeguards.{owner}", detail, where)


def _lost_guardrails(old: Trace, new: Trace) -> Iterator[Difference]:
    """Over the whole run, since a retry can move a guardrail's result to another leg."""
    before, after = (
        {(kind, name) for leg in trace.legs for kind, name, _ in leg.guardrails}
        for trace in (old, new)
    )
    for kind, name in sorted(before - after):
        detail = f"this {kind} guardrail ran in the recording"
        yield Difference("guardrail no longer runs", f"guardrails.{name}", detail)


def _as_the_tool_got_them(call: ToolCall) -> Any:
    details = call.details
    if not details.is_unparsable:
        with suppress(ValueError, TypeError):
            return json.loads(call.arguments or "{}") | details.parsed
    return "arguments that it refuses"


def _call(old: ToolCall, new: ToolCall, where: str) -> Iterator[Difference]:
    before, after = old.details, new.details
    yield from _lost_safeguards(before.safeguards, after.safeguards, old.name, where)
    if before.parsed is None or after.parsed is None:
        return
    values = _as_the_tool_got_them(old), _as_the_tool_got_them(new)
    for path, _, detail in changes(*values, f"arguments.{old.name}"):
        yield Difference("parsed arguments", path, with_hint(detail, old.arguments), where)


def _leg(old: RecordedLeg, new: RecordedLeg, number: int) -> Iterator[Difference]:
    made_again = {each.key: each for each in new.steps}
    requests = 0
    for before in old.steps:
        after = made_again.get(before.key)
        requests += isinstance(before, Exchange)
        if isinstance(before, Exchange) and isinstance(after, Exchange):
            where = f"leg {number}, request {requests}, agent {before.agent}"
            yield from _exchange(before, after, where)
            yield from _lost_safeguards(before.safeguards, after.safeguards, before.agent, where)
        elif isinstance(before, ToolCall) and isinstance(after, ToolCall):
            yield from _call(before, after, f"leg {number}")
    yield from guardrail_differences(old.guardrails, new.guardrails, f"leg {number}")


def _calls_not_made(old: Trace, new: Trace) -> Iterator[Difference]:
    made = {(each.name, each.call_id) for each in new.calls}
    for each in old.calls:
        if each.call_id and (each.name, each.call_id) not in made:
            detail = with_hint(f"{each.name} ran in the recording", each.arguments)
            yield Difference("call no longer made", f"tools.{each.name}", detail)


def differences(old: Trace, new: Trace, stopped_by: Difference | None) -> Iterator[Difference]:
    """In the order of the run.

    `stopped_by` is why the replay could not follow the recording to its end.
    """
    for number, (before, after) in enumerate(zip(old.legs, new.legs, strict=False)):
        yield from _leg(before, after, number)
    if stopped_by:
        yield stopped_by
        return
    if (old.error or "").partition(":")[0] != (new.error or "").partition(":")[0]:
        kind = "guardrail result" if old.has_tripped or new.has_tripped else "error"
        yield Difference(
            kind, "error", f"{old.error or 'no error'} became {new.error or 'no error'}"
        )
    if old.has_tripped and new.has_tripped:  # it cuts off what runs beside it, at no fixed point
        return
    if not old.error and not new.error:
        yield from _lost_guardrails(old, new)
        yield from _calls_not_made(old, new)
    for path, _, detail in changes(old.legs[-1].handoffs, new.legs[-1].handoffs, "handoffs"):
        yield Difference("handoff", path, detail)
    if (missing := len(old.exchanges) - len(new.exchanges)) > 0:
        yield Difference(
            "fewer model requests", "requests", f"{missing} of the recorded requests were not made"
        )
    for path, _, detail in changes(old.output, new.output, "output"):
        yield Difference("final output", path, detail)
