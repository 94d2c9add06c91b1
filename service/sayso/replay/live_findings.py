"""What a live pass reports. A model's answers vary, so it compares less than an offline one."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from sayso.replay.budget import Limits
from sayso.replay.changes import ABSENT, changes
from sayso.replay.compare import content_differences, guardrail_differences
from sayso.replay.difference import Difference
from sayso.replay.trace import Exchange, ToolCall, Trace
from sayso.wire.base import Object, objects


def _items(exchange: Exchange) -> list[Object]:
    return objects(exchange.request.get("input") or exchange.request.get("messages"))


def of_models(old: Trace, new: Trace) -> Iterator[Difference]:
    for agent in dict.fromkeys(each.agent for each in new.exchanges):
        before, after = (
            {each.answered_by or "" for each in trace.exchanges if each.agent == agent}
            for trace in (old, new)
        )
        if before and after - before:
            detail = f"{min(after - before)} answered, not {min(before)}"
            yield Difference("model changed", "response.model", detail, f"agent {agent}")


def of_endings(old: Trace, new: Trace) -> Iterator[Difference]:
    if new.error and "context_length_exceeded" in new.error:
        yield Difference("context window", "error", new.error)
    elif new.error and new.error.partition(":")[0] != (old.error or "").partition(":")[0]:
        yield Difference("guardrail result" if new.has_tripped else "error", "error", new.error)
    if not new.error:
        was, now = ([each for leg in trace.legs for each in leg.guardrails] for trace in (old, new))
        yield from guardrail_differences(was, now, "")
        if old.has_tripped:
            yield Difference("guardrail result", "error", f"it no longer ends with {old.error}")


def _given(exchange: Exchange, hosted_calls: set[str]) -> list[Object]:
    """Its input, less the instructions and the hosted approvals, which a live pass rewrites."""
    return [
        {name: value for name, value in item.items() if name != "approval_request_id"}
        for item in _items(exchange)
        if item.get("role") != "system"
        and (not item.get("type", "").startswith("mcp_") or item.get("id") in hosted_calls)
    ]


def of_input(old: Trace, new: Trace) -> Iterator[Difference]:
    """The user's message and the history, in the first and the last request of the first agent."""
    line = next((each.line for each in old.exchanges if not (each.path or each.aside)), None)
    before, after = (
        [each for each in trace.exchanges if each.line == line] for trace in (old, new)
    )
    if not (before and after):
        return
    hosted_calls = {item["id"] for item in _items(before[0]) if item.get("type") == "mcp_call"}
    given = _given(before[0], hosted_calls)
    found = list(content_differences(given, _given(after[0], hosted_calls), "request.input", ""))
    if not found and _given(before[-1], hosted_calls)[: len(given)] == given:
        at_the_end = _given(after[-1], hosted_calls)[: len(given)]
        found += content_differences(given, at_the_end, "request.input", "the last request")
    yield from found


def _evidence(trace: Trace) -> dict[Any, Any]:
    """What the model was shown of each call's result."""
    items = (item for each in trace.exchanges for item in _items(each))
    results = (
        item for item in items if "tool_call_id" in item or ("call_id" in item and "output" in item)
    )
    return {
        item.get("call_id") or item["tool_call_id"]: item.get("output", item.get("content"))
        for item in results
    }


def of_results(
    old: Trace, new: Trace, answered: Mapping[str | None, ToolCall]
) -> Iterator[Difference]:
    """`answered` has the recorded call that stood in for each new one."""
    recorded = _evidence(old)
    shown = _evidence(new)
    for call_id, call in answered.items():
        if call.call_id in recorded and (call_id in shown or not new.error):
            yield from content_differences(
                recorded[call.call_id], shown.get(call_id, ""), f"request.input.{call.name}", ""
            )


def field_at(output: Any, path: str) -> Any:
    """`path` is such as `lines[0].verdict`. Gives ABSENT if the output has no such field."""
    for name in re.findall(r"[^.\[\]]+", path):
        if isinstance(output, list) and name.isdecimal() and int(name) < len(output):
            output = output[int(name)]
        elif isinstance(output, dict) and name in output:
            output = output[name]
        else:
            return ABSENT
    return output


def of_output(old: Trace, new: Trace, expected: list[str]) -> Iterator[Difference]:
    for path in expected:
        if (recorded := field_at(old.output, path)) is not ABSENT:
            for place, _, detail in changes(recorded, field_at(new.output, path), f"output.{path}"):
                yield Difference("expected field", place, detail)


def of_usage(old: Trace, new: Trace, limits: Limits, cost: float) -> Iterator[Difference]:
    tokens = sum(new.tokens())
    baseline = sum(old.tokens())
    if baseline and tokens > baseline * limits.max_token_ratio:
        detail = f"more than {limits.max_token_ratio:g} times those recorded"
        yield Difference("tokens", "usage.tokens", detail, f"{tokens} against {baseline}")
    if limits.max_cost is not None and cost > limits.max_cost:
        yield Difference("cost", "usage.cost", f"above {limits.max_cost:g}", f"{cost:.4f}")
    slowest = max((each.seconds for each in new.exchanges), default=0)
    if limits.max_seconds is not None and slowest > limits.max_seconds:
        detail = f"a request took more than {limits.max_seconds:g} s"
        yield Difference("latency", "usage.seconds", detail, f"{slowest:g} s")
