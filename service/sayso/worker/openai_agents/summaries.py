"""Making a summary, and sending a provider nothing that the agent would not have sent it."""

from dataclasses import dataclass
from typing import Any, NoReturn

from agents import Agent, OpenAIChatCompletionsModel, OpenAIResponsesModel
from openai import AsyncOpenAI

from sayso.domain.sessions.history_groups import whole_prefixes
from sayso.errors import SaysoError
from sayso.text import well_formed
from sayso.wire.base import Object
from sayso.worker.openai_agents import hosted_errors, old_messages, sdk_private
from sayso.worker.openai_agents.compaction_options import Compaction
from sayso.worker.openai_agents.failures import is_too_long
from sayso.worker.openai_agents.registry import Registration
from sayso.worker.run_context import RunInfo

_SHORTEST_TO_CUT = 1000
_CUT = " [The rest was too long to summarise.]"


class UnsafeCompaction(SaysoError):
    pass


def _refuse(cause: str) -> NoReturn:
    raise UnsafeCompaction(
        f"Compaction cannot use the provider's summaries, because {cause}. "
        "Give it a `function` of your own, or leave it out."
    )


def _readers_of_history(root: Agent[Any]) -> list[Agent[Any]]:
    """An agent that is used as a tool is never given the history."""
    found = [root]
    for parent in found:
        for link in parent.handoffs:
            agent = sdk_private.sub_agent(link)
            if agent and not any(agent is each for each in found):
                found.append(agent)
    return found


def require_safe(live: Registration, compaction: Compaction) -> None:
    """`live` has its agent built, and its config chosen."""
    config = live.run_config
    for name in ("call_model_input_filter", "session_input_callback"):
        if getattr(config, name):
            _refuse(f"the history would be sent without passing your {name}")
    addresses = set()
    for agent in _readers_of_history(live.agent):
        model = sdk_private.private("get_model")(agent, config)
        is_known_not_to = isinstance(model, OpenAIChatCompletionsModel) or (
            type(model).__module__.startswith("agents.extensions.models.")
        )
        if is_known_not_to or not (compaction.client or isinstance(model, OpenAIResponsesModel)):
            _refuse(f"the model of {agent.name!r} cannot read them")
        if client := sdk_private.openai_client(model):
            addresses.add((str(client.base_url), client.organization, client.project))
    if len(addresses) > 1:
        _refuse("the agents that share the history use different providers")


def check_when_registering(registration: Registration) -> None:
    """As far as it can be known now. It is checked again before each summary."""
    compaction = registration.compaction
    is_built_later = registration.build or callable(registration.given_config)
    if compaction is None or compaction.function or is_built_later:
        return
    try:
        require_safe(registration, compaction)
    except UnsafeCompaction:
        raise
    except Exception:  # such as a provider with no key, in a process that only enqueues
        return


def _with_text_halved(value: Any) -> Any:
    if isinstance(value, str) and len(value) > _SHORTEST_TO_CUT and not value.startswith("data:"):
        return value[: len(value) // 2] + _CUT
    if isinstance(value, list):
        return [_with_text_halved(each) for each in value]
    if isinstance(value, dict):
        texts = ("content", "output", "text", "stdout", "stderr")
        return value | {name: _with_text_halved(value[name]) for name in texts if name in value}
    return value


@dataclass(kw_only=True)
class _Provider:
    client: AsyncOpenAI
    model: str
    total_tokens: int = 0

    async def summarise(self, items: list[Any]) -> list[Object]:
        try:
            compacted = await self.client.responses.compact(model=self.model, input=items)
        except Exception as error:
            if not is_too_long(error):
                raise
            return await self._in_parts(items, error)
        self.total_tokens += compacted.usage.total_tokens if compacted.usage else 0
        items = sdk_private.private("_normalize_compaction_output_items")(compacted.output)
        if not any(item.get("type") == "compaction" for item in items):
            raise SaysoError("The provider's answer has no summary in it.")
        return list(sdk_private.private("_strip_orphaned_assistant_ids")(items))

    async def _in_parts(self, items: list[Object], too_long: Exception) -> list[Object]:
        if cuts := [count for count in whole_prefixes(items) if count < len(items)]:
            middle = cuts[len(cuts) // 2]
            return [*await self.summarise(items[:middle]), *await self.summarise(items[middle:])]
        if (shorter := _with_text_halved(items)) == items:
            raise too_long
        return await self.summarise(shorter)


async def summarise(
    registration: Registration,
    run: RunInfo,
    compaction: Compaction,
    items: list[Object],
    *,
    must_shrink: bool,
) -> tuple[list[Object], int]:
    """The summary, and the tokens that it cost."""
    if compaction.function:
        return await compaction.function(items), 0
    if any(item.get("type") == "configuration_update" for item in items):
        _refuse("the provider cannot summarise a history with persistent reasoning")
    async with registration.for_run(run) as live:
        require_safe(live, compaction)
        own = sdk_private.private("get_model")(live.agent, live.run_config)
        client = compaction.client or sdk_private.openai_client(own)
        assert client is not None
        provider = _Provider(client=client, model=compaction.model or own.model)
        items = [hosted_errors.mended(each) for each in items]
        sendable = sdk_private.as_sent_to_responses(client, provider.model, well_formed(items))
        given = old_messages.folded(sendable, must_shrink=must_shrink)
        return await provider.summarise(given), provider.total_tokens
