"""The options of a run, and why some of the SDK's `Runner.run` are given elsewhere."""

from collections.abc import Iterable
from typing import Any, Literal

from agents import (
    RunState,
    TResponseInputItem,
)
from pydantic_core import to_jsonable_python

from sayso.client.api import AskOptions
from sayso.wire.base import MAX_TURNS, Object
from sayso.wire.runs import Start
from sayso.wire.worker_data import Memo
from sayso.worker.openai_agents import sdk_private
from sayso.worker.openai_agents.registry import Registration

Input = str | list[TResponseInputItem]


class SubmitOptions(AskOptions, total=False):
    stream: bool


class RunOptions(SubmitOptions, total=False):
    context: Any
    max_turns: int | None
    on_busy: Literal["refuse", "supersede", "queue"]
    start_with: str | None
    previous_response_id: str | None
    auto_previous_response_id: bool
    conversation_id: str | None


CONVERSATION = ("previous_response_id", "auto_previous_response_id", "conversation_id")
_ON_EVERY_LEG = "another process may resume the run, so give it to sayso.register"
REFUSED = {
    "run_config": _ON_EVERY_LEG,
    "hooks": _ON_EVERY_LEG,
    "error_handlers": _ON_EVERY_LEG,
    "session": "history is saved together with the run, so pass session_id= instead",
}
# Each is an option of a run, is given to `register`, or is refused with its reason.
OF_THE_RUNNER = {"starting_agent", "input", "context", "max_turns", *CONVERSATION, *REFUSED}


def refuse_unknown(options: Iterable[str], known: Any) -> None:
    for name in sorted(set(options) - known.__optional_keys__):
        if name in REFUSED:
            raise TypeError(f"{name!r} cannot be given here: {REFUSED[name]}.")
        choices = ", ".join(sorted(known.__optional_keys__))
        raise TypeError(f"Unknown argument {name!r}. The options are: {choices}.")


def session_id_of(conversation: Object) -> str | None:
    """A conversation at the provider takes one run at a time, as a session does."""
    conversation_id = conversation.get("conversation_id")
    return f"conversation:{conversation_id}" if conversation_id else None


async def start_request(registration: Registration, input: Input, options: RunOptions) -> Start:
    refuse_unknown(options, RunOptions)
    if isinstance(input, RunState):
        raise TypeError("A RunState cannot be run here. Hand its result over with sayso.submit.")
    if registration.build is None:
        registration.starting_agent(options.get("start_with"))
    fields: Object = dict(options)
    context = fields.pop("context", None)
    if "max_turns" in fields and fields["max_turns"] is None:
        fields["max_turns"] = MAX_TURNS  # no limit to the SDK, but its default limit on the wire
    conversation = {name: value for name in CONVERSATION if (value := fields.pop(name, None))}
    if fields.get("session_id") is None:
        fields["session_id"] = session_id_of(conversation)
    memo = Memo(
        context_type=registration.contexts.type_of(context), conversation=conversation or None
    )
    return Start(
        agent=registration.name,
        agent_version=registration.version,
        sdk_version=sdk_private.SDK_VERSION,
        input=input if isinstance(input, str) else to_jsonable_python(input),
        context=await registration.contexts.dump(context),
        memo=memo.written(),
        journal=True,
        **fields,
    )
