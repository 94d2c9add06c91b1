"""Running one leg with the SDK. An attempt does this under a lease, a replay against a trace."""

import asyncio
import platform
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import Any

from agents import HandoffOutputItem, Runner, RunResult, RunResultStreaming, StreamEvent
from pydantic_core import to_jsonable_python

from sayso.wire.base import Object
from sayso.wire.runs import Complete, Pause
from sayso.worker import sdk_patches, states
from sayso.worker.history import Buffer
from sayso.worker.patching import setting
from sayso.worker.tools import Scope

Listener = Callable[[StreamEvent], None]


@cache
def packages() -> dict[str, str]:
    names = ("openai-agents", "openai", "mcp", "pydantic", "sayso")
    return {**{name: version(name) for name in names}, "python": platform.python_version()}


def _outcomes(result: Any) -> Object:
    """A leg's guardrail results and handoffs, from a run's result or the data on its exception."""
    guardrails = set()
    for kind in ("input", "output", "tool_input", "tool_output"):
        for each in getattr(result, f"{kind}_guardrail_results", []):
            behavior = getattr(each.output, "behavior", None)
            verdict = behavior["type"] if behavior else "tripped" if each.output.tripwire_triggered else "allow"
            guardrails.add((kind, each.guardrail.get_name(), verdict))
    moves = (item for item in getattr(result, "new_items", []) if isinstance(item, HandoffOutputItem))
    return {
        "guardrails": sorted(guardrails),
        "handoffs": [[each.source_agent.name, each.target_agent.name] for each in moves],
    }


class Leg:
    def __init__(self, scope: Scope, buffer: Buffer | None, listener: Listener | None) -> None:
        self._scope, self.buffer, self._listener = scope, buffer, listener
        self._journal, self._claim = scope.journal, scope.journal.claim
        self._outcomes: Object = {}

    def ending(self) -> Object:
        """What every ending carries: the history items, and what a trace needs beside the steps."""
        scrub = self._journal.registration.scrub
        notes = {
            **self._outcomes,
            "packages": packages(),
            "model_failed": bool(self._journal.model_errors),
            "streamed": self._listener is not None,
            "mcp_tools": scrub(self._journal.mcp_tools),
            "history": scrub(self.buffer.prior) if self.buffer and self._claim.snapshot is None else None,
        }
        return {"items": self.buffer.items if self.buffer else [], "notes": notes}

    async def run(self, context: Any = None) -> Pause | Complete:
        """`context` is the caller's own object, on the first attempt of a run."""
        registration, claim = self._journal.registration, self._claim
        with setting(sdk_patches.interceptor, self._scope):
            input, rebuilt = await states.load(registration, claim)
            try:
                result = await self._run_agent(input, rebuilt if context is None else context)
            except Exception as error:
                self._outcomes = _outcomes(getattr(error, "run_data", None))
                raise
            self._outcomes = _outcomes(result)
            if not result.interruptions:
                output = to_jsonable_python(result.final_output, inf_nan_mode="null", fallback=str)
                return Complete(claim.lease, output=output, **self.ending())
            saved = await states.save(registration, result.to_state(), result.context_wrapper.context)
        saved["memo"] |= {"conversation": claim.memo.get("conversation"), "requests": self._journal.last_requests}
        return Pause(claim.lease, **saved, **self.ending())

    async def _run_agent(self, input: Any, context: Any) -> RunResult | RunResultStreaming:
        registration, claim = self._journal.registration, self._claim
        options: Object = {"run_config": registration.run_config, "hooks": registration.hooks, "session": self.buffer}
        if claim.snapshot is None:
            options |= {"context": context, **(claim.memo.get("conversation") or {})}
            options |= {"max_turns": claim.max_turns} if claim.max_turns else {}
        sdk_patches.install()
        if self._listener is None:
            return await Runner.run(registration.agent, input, **options)
        streamed = Runner.run_streamed(registration.agent, input, **options)
        try:
            async for event in streamed.stream_events():
                self._listener(event)
        except asyncio.CancelledError:
            streamed.cancel()
            raise
        return streamed
