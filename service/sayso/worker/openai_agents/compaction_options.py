"""What an application says about compaction."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from openai import AsyncOpenAI

from sayso.wire.base import Object


@dataclass(frozen=True, kw_only=True)
class Compaction:
    """When and how a session is compacted after a run has ended.

    `trigger` is a count of items that are neither user messages nor earlier compactions, or a
    function of the history. It is also due once a request and its answer have used `max_tokens`,
    or one was refused as too long. `model` and `client` default to the agent's own. `function`
    replaces `responses.compact`: it takes the history and returns a shorter one.
    """

    model: str | None = None
    trigger: int | Callable[[list[Object]], bool] = 10
    max_tokens: int | None = None
    timeout_seconds: float = 300
    client: AsyncOpenAI | None = None
    function: Callable[[list[Object]], Awaitable[list[Object]]] | None = None

    def __post_init__(self) -> None:
        if not 0 < self.timeout_seconds <= 3600:
            raise ValueError("A Compaction's timeout_seconds is above 0 and at most 3600.")
