"""Reading what the application knows about a call, and taking the call's subject."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python

from sayso.errors import SaysoError
from sayso.wire.base import Object
from sayso.wire.facts import require_sound, subject_of
from sayso.worker.halt import HandBack
from sayso.worker.tasks import in_thread_unless_async

ReadFacts = Callable[[], Awaitable[Object]]

_READING_SECONDS = 30
# How long a call keeps its worker while another has its subject. Then its run waits on the server.
_PATIENCE_SECONDS = 3
_PAUSE_SECONDS = 0.05


def _with_sets_sorted(written: Any, value: Any) -> Any:
    """`written` is `value` as JSON. The order of a set differs from one process to the next."""
    if isinstance(written, list) and isinstance(value, set | frozenset):
        return sorted(written, key=repr)
    if isinstance(written, list) and isinstance(value, list | tuple) and len(written) == len(value):
        return list(map(_with_sets_sorted, written, value))
    if not isinstance(written, dict):
        return written
    if isinstance(value, dict) and len(written) == len(value):
        members = list(value.values())
    else:
        members = [getattr(value, name, None) for name in written]
    return dict(zip(written, map(_with_sets_sorted, written.values(), members), strict=True))


async def read(function: Callable[..., Any], *arguments: Any) -> Object:
    async with asyncio.timeout(_READING_SECONDS):
        value = await in_thread_unless_async(partial(function, *arguments))
    facts = _with_sets_sorted(to_jsonable_python(value), value)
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
