"""The last check before a request or a call goes out: was it routed through Sayso's hooks?"""

from collections.abc import Callable
from typing import Any

from agents import RunHooks


class Witness(RunHooks[Any]):
    """One SDK run's lifecycle hooks, in front of the application's own.

    Lifecycle hooks are public, so the SDK calls them even where a private hook was bypassed. Each
    private hook vouches here for what it has seen, and nothing starts without that.
    """

    def __init__(
        self, own: RunHooks[Any] | None, stop: Callable[[str], None], reinstall: Callable[[], None]
    ) -> None:
        self._own = own or RunHooks()
        self._stop = stop
        self._reinstall = reinstall
        self._model_is_routed = False
        self._routed_calls: list[object] = []
        for name in dir(RunHooks()):
            if name.startswith("on_") and name not in vars(Witness):
                setattr(self, name, getattr(self._own, name))

    def vouch_for_model(self) -> None:
        self._model_is_routed = True

    def vouch_for_call(self, token: object) -> None:
        """`token` is the context or the tool that `on_tool_start` will be given."""
        self._routed_calls.append(token)

    async def on_llm_start(
        self, context: Any, agent: Any, system_prompt: Any, input_items: Any
    ) -> None:
        if not self._model_is_routed:
            self._stop(f"a model request of {agent.name!r}")
        self._model_is_routed = False
        await self._own.on_llm_start(context, agent, system_prompt, input_items)
        self._reinstall()

    async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        for position, token in enumerate(self._routed_calls):
            if token is context or token is tool:
                del self._routed_calls[position]
                break
        else:
            self._stop(f"a call to {tool.name!r}")
        await self._own.on_tool_start(context, agent, tool)
        self._reinstall()
