"""Reading what the application knows about a call, and taking the call's subject."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from pydantic import TypeAdapter

from sayso.errors import SaysoError
from sayso.wire.base import Object
from sayso.wire.facts import require_sound, subject_of
from sayso.worker.halt import HandBack
from sayso.worker.tasks import in_thread_unless_async
from sayso.worker.values import with_sets_sorted

ReadFacts = Callable[[], Awaitable[Object]]

_ANY: TypeAdapter[Any] = TypeAdapter(Any, config={"ser_json_inf_nan": "constants"})
_READING_SECONDS = 30
# How long a call keeps its worker while another has its subject. Then its run waits on the server.
_PATIENCE_SECONDS = 3
_PAUSE_SECONDS = 0.05


async def read(function: Callable[..., Any], *arguments: Any) -> Object:
    async with asyncio.timeout(_READING_SECONDS):
        value = await in_thread_unless_async(partial(function, *arguments))
    facts = _ANY.dump_python(with_sets_sorted(value), mode="json", by_alias=True, warnings=False)
    if not isinstance(facts, dict):
        raise SaysoError(f"A function for facts must give a dict, not {type(value).__name__}.")
    require_sound(facts)
    return facts


async def under_their_subject(
    read_facts: ReadFacts, take: Callable[[str], Awaitable[bool]], *, last_known: Object | None
) -> Object:
    """Facts that were read while no other call could act on their subject. Raises HandBack."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    wanted = subject_of(last_known)
    while True:
        pause = _PAUSE_SECONDS
        while wanted and not await take(wanted):
            if time.monotonic() > deadline:
                raise HandBack
            await asyncio.sleep(pause)
            pause = min(2 * pause, 10 * _PAUSE_SECONDS)
        facts = await read_facts()
        if subject_of(facts) in (None, wanted):
            return facts
        if wanted and time.monotonic() > deadline:
            raise SaysoError("The fact `subject` is another at each reading.")
        wanted = subject_of(facts)
