"""The functions that an application has registered for its tools' facts."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from agents import Agent, ApplyPatchTool, CustomTool, FunctionTool, LocalShellTool, ShellTool
from agents.sandbox import SandboxAgent

from sayso.domain.approvals.calls import names_of
from sayso.errors import SaysoError
from sayso.wire.base import Object, member, parse
from sayso.worker import facts
from sayso.worker.run_context import RunInfo

FactsFunction = Callable[[RunInfo, dict[str, Any]], Any]
_LOCAL = (FunctionTool, CustomTool, ShellTool, LocalShellTool, ApplyPatchTool)


def function_for(given: Mapping[str, FactsFunction], qualified_name: str) -> FactsFunction | None:
    names = (qualified_name, *names_of(qualified_name.rpartition(".")[2]))
    return next((given[name] for name in names if name in given), None)


def _as_arguments(text: str) -> Object:
    """A custom tool's free text is `input`, as in rules."""
    try:
        arguments = parse(text or "{}")
    except ValueError:
        return {"input": text}
    return arguments if isinstance(arguments, dict) else {"input": text}


def reader(
    given: Mapping[str, FactsFunction], run: RunInfo, qualified_name: str, arguments: str
) -> facts.ReadFacts | None:
    if (function := function_for(given, qualified_name)) is None:
        return None
    return lambda: facts.read(function, run, _as_arguments(arguments))


def _runs_here(tool: Any) -> bool:
    is_hosted_shell = member(getattr(tool, "environment", None), "type") not in (None, "local")
    return isinstance(tool, _LOCAL) and not is_hosted_shell


def check(given: Mapping[str, FactsFunction], agents: Collection[Agent[Any]] | None) -> None:
    """`agents` is None if a function builds them, so that their tools are not known yet."""
    if not isinstance(given, Mapping) or not all(map(callable, given.values())):
        raise SaysoError('facts= takes functions by the name of their tool: {"refund": function}.')
    if agents is None:
        return
    tools = [tool for agent in agents for tool in agent.tools]
    local = {
        name
        for tool in filter(_runs_here, tools)
        for name in (tool.name, getattr(tool, "qualified_name", tool.name))
    }
    has_more = any(agent.mcp_servers or isinstance(agent, SandboxAgent) for agent in agents)
    if not has_more and (unknown := given.keys() - local):
        raise SaysoError(
            f"facts= names {min(unknown)!r}, which is no tool that this process runs. "
            "A hosted tool can have none, as they could not be read just before it starts. "
            f"The tools here are: {', '.join(sorted(local)) or 'none'}."
        )
