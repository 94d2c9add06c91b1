"""The safeguards of an agent or a tool, in words. A replay reports each one that is gone."""

from typing import Any

from agents import Agent, RunConfig

GATE = "gate"


def of_agent(agent: Agent[Any], config: RunConfig) -> list[str]:
    inputs = [*agent.input_guardrails, *(config.input_guardrails or [])]
    outputs = [*agent.output_guardrails, *(config.output_guardrails or [])]
    return [
        *(f"input guardrail {each.get_name()}" for each in inputs),
        *(f"wait for guardrail {each.get_name()}" for each in inputs if not each.run_in_parallel),
        *(f"output guardrail {each.get_name()}" for each in outputs),
    ]


def of_tool(tool: Any) -> list[str]:
    found = [GATE] if getattr(tool, "needs_approval", False) else []
    for side in ("input", "output"):
        guardrails = getattr(tool, f"tool_{side}_guardrails", None) or []
        found += [f"{side} guardrail {each.get_name()}" for each in guardrails]
    return found


def of_call(tool: Any, *, is_repeatable: bool, has_facts: bool) -> list[str]:
    found = of_tool(tool)
    if has_facts:
        found.append("facts")
    if getattr(tool, "timeout_seconds", None):
        found.append("timeout")
    return found if is_repeatable else [*found, "bar on starting twice"]
