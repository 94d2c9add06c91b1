"""What an application says about compaction."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from openai import AsyncOpenAI

from sayso.wire.base import Object


@dataclass(frozen=True, kw_only=True)
class Compaction:
    """When and how a session is compacted after a run has ended.

    `trigger` is a count of items that are neither user messages nor earlier compactions, or a
    function of the history. `model` and `client` default to the agent's own. `function` replaces
    `responses.compact`: it takes the history and returns a shorter one.
    """

    model: str | None = None
    trigger: int | Callable[[list[Object]], bool] = 10
    client: AsyncOpenAI | None = None
    function: Callable[[list[Object]], Awaitable[list[Object]]] | None = None
