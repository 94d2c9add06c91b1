"""Reading a serialised `RunState` without the SDK."""

from collections.abc import Iterator
from typing import Any

from sayso.domain.approvals.calls import KINDS, Call, fingerprint, hosted_fingerprint, payload
from sayso.errors import ApiError
from sayso.wire.base import MAX_CALLS, Object, TooManyItems, member, objects, parse


def _invalid(cause: str) -> ApiError:
    return ApiError(
        "invalid_snapshot",
        f"The snapshot is not a serialised RunState of the Python SDK: {cause}. "
        "With any other kind, send its pending `calls` too.",
    )


def load(snapshot: str | Object) -> Object:
    try:
        state = parse(snapshot.removeprefix("\ufeff")) if isinstance(snapshot, str) else snapshot
    except TooManyItems as error:
        raise ApiError("too_large", f"The snapshot is too large: {error}.") from None
    except ValueError as error:
        raise _invalid(f"it cannot be read as JSON ({error})") from None
    if not isinstance(state, dict):
        raise _invalid("it is not a JSON object")
    if not isinstance(state.get("$schemaVersion"), str):
        raise _invalid("it has no $schemaVersion")
    return state


def states_by_path(
    state: Object, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Object]]:
    """The state and those of its paused sub-agents, with the ids of the calls that lead there."""
    yield path, state
    for function in objects(member(state, "last_processed_response", "functions")):
        if isinstance(child := function.get("agent_run_state"), dict):
            yield from states_by_path(child, (*path, member(function, "tool_call", "call_id")))


def states(state: Object) -> Iterator[Object]:
    return (each for _, each in states_by_path(state))


def handoffs(state: Object) -> list[str]:
    """The names of the handoff tools that the paused turn has called."""
    called = objects(member(state, "last_processed_response", "handoffs"))
    return [member(each, "tool_call", "name") for each in called]


def strip_credentials(state: Object) -> bool:
    """Drop hosted-MCP URLs, headers and tokens, and say if there were any.

    A resume takes them from the agent.
    """
    found = False
    for each in states(state):
        for request in objects(member(each, "last_processed_response", "mcp_approval_requests")):
            if isinstance(tool := request.get("mcp_tool"), dict):
                found |= tool.pop("tool_config", None) is not None
    return found


def forget_standing_approvals(state: Object) -> None:
    """Undo the SDK's `always_approve`, so that each later call is asked.

    A call that began on it keeps its approval, as a paused sub-agent is entered again.
    """
    for each in states(state):
        context = _object(each.get("context")) or {}
        for record in _approval_records(context):
            if record.get("default_decision") is True:
                del record["default_decision"]
            elif record.get("approved") is not True:  # which is how older SDKs write it
                continue
            record["approved"] = [
                call_id
                for call_id, call in (_object(context.get("tool_invocations")) or {}).items()
                if member(call, "type") == "function_call"
                and member(call, "executed")
                and member(call, "approval_scope") == record.get("sticky_scope")
            ]


def _approval_records(context: Object) -> list[Object]:
    by_name = _object(context.get("approvals")) or {}
    entries = objects(context.get("function_tool_approvals"))
    entries += objects(context.get("hosted_mcp_approvals"))
    return objects([*by_name.values(), *(entry.get("decision") for entry in entries)])


def used_a_session(state: Object) -> bool:
    return bool(
        state.get("current_turn_persisted_item_count") or state.get("pending_session_write")
    )


def held_items(state: Object) -> int:
    """How many history items the SDK keeps back until the output guardrails have passed."""
    write = state.get("pending_session_write")
    return len(objects(member(write, "items"))) if member(write, "held") else 0


def pending_calls(state: Object) -> list[Call]:
    """The calls that wait for a decision, in the order of `RunState.get_interruptions()`."""
    if "current_step" not in state:
        raise _invalid("it has no current_step")
    entries = member(state, "current_step", "data", "interruptions")
    if member(state, "current_step", "type") != "next_step_interruption" or entries == []:
        raise ApiError(
            "no_pending_call",
            "The snapshot has no pending call. Post it only when the run has interruptions.",
        )
    if not isinstance(entries, list):
        raise _invalid("current_step.data.interruptions is not a list")
    if len(entries) > MAX_CALLS:
        raise ApiError(
            "too_large", f"The snapshot has {len(entries)} pending calls; the limit is {MAX_CALLS}."
        )
    calls = [_call(state, entry, position) for position, entry in enumerate(entries)]
    _require_all_listed(state, calls)
    return calls


def _require_all_listed(state: Object, calls: list[Call]) -> None:
    """The SDK lists no call that it was told to approve, though a sub-agent has yet to make it."""
    _, *children = states(state)
    listed = {(call.agent, call.call_id, call.arguments_raw) for call in calls}
    for child in children:
        entries = objects(member(child, "current_step", "data", "interruptions"))
        for call in (_call(child, entry, position) for position, entry in enumerate(entries)):
            is_listed = (call.agent, call.call_id, call.arguments_raw) in listed
            if not (is_listed or _is_rejected(state, call.call_id)):
                raise ApiError(
                    "invalid_snapshot",
                    f"The call to {call.tool!r} of the agent {call.agent!r} was approved outside "
                    "Sayso, and has not run. Submit the run before you approve any of its calls.",
                )


def _is_rejected(state: Object, call_id: str) -> bool:
    contexts = [_object(each.get("context")) or {} for each in states(state)]
    records = [record for context in contexts for record in _approval_records(context)]

    def is_in(field: str) -> bool:
        return any(isinstance(ids := each.get(field), list) and call_id in ids for each in records)

    return is_in("rejected") and not is_in("approved")


def _text(*candidates: Any) -> str | None:
    return next((each for each in candidates if isinstance(each, str) and each), None)


def _call(state: Object, entry: Any, position: int) -> Call:
    raw = member(entry, "raw_item")
    if not isinstance(raw, dict):
        raise _invalid(f"pending call {position} has no raw_item")
    if member(raw, "provider_data", "type") == "mcp_approval_request":
        raw = {**raw, **raw["provider_data"]}
    kind = KINDS.get(str(raw.get("type")), "other")
    if kind == "function" and member(entry, "tool_origin", "type") == "mcp":
        kind = "local_mcp"
    call_id = _text(
        raw.get("id") if kind == "hosted_mcp" else None, raw.get("call_id"), raw.get("id")
    )
    agent = _text(member(entry, "agent", "name"), member(state, "current_agent", "name"))
    tool = _text(entry.get("tool_name"), raw.get("name"), raw.get("type"))
    if not (agent and tool and (call_id or kind == "other")):
        missing = "agent" if not agent else "tool name" if not tool else "call id"
        raise _invalid(f"pending call {position} has no {missing}")
    server = _text(raw.get("server_label"), member(entry, "tool_origin", "mcp_server_name"))
    return Call(
        kind=kind,
        call_id=call_id or "",
        agent=agent,
        tool=tool,
        namespace=_text(entry.get("tool_namespace"), raw.get("namespace")),
        server=server,
        arguments_raw=payload(raw),
        runs_agent=member(entry, "tool_origin", "type") == "agent_as_tool",
        **(
            _hosted_facts(state, agent, server, tool)
            if kind == "hosted_mcp"
            else _facts(state, agent, raw)
        ),
    )


def _own_states(state: Object, agent: str) -> Iterator[Object]:
    return (each for each in states(state) if member(each, "current_agent", "name") == agent)


def _object(value: Any) -> Object | None:
    return value if isinstance(value, dict) else None


def _facts(state: Object, agent: str, raw: Object) -> Object:
    for each in _own_states(state, agent):
        for group, field in (("functions", "tool"), ("custom_tool_actions", "custom_tool")):
            for action in objects(member(each, "last_processed_response", group)):
                if all(
                    member(action, "tool_call", key) == raw.get(key) for key in ("call_id", "name")
                ):
                    schema = _object(member(action, field, "paramsJsonSchema"))
                    return {
                        "description": _text(member(action, field, "description")),
                        "parameters": schema,
                        "fingerprint": fingerprint(schema) if schema else None,
                    }
    return {}


def _hosted_facts(state: Object, agent: str, server: str | None, tool: str) -> Object:
    facts: Object = {}
    for each in _own_states(state, agent):
        for request in objects(member(each, "last_processed_response", "mcp_approval_requests")):
            config = member(request, "mcp_tool", "tool_config")
            if config and member(config, "server_label") == server:
                facts["fingerprint"] = hosted_fingerprint(config)
        generated = [item.get("raw_item") for item in objects(each.get("generated_items"))]
        for item in objects(each.get("original_input")) + objects(generated):
            if item.get("type") == "mcp_list_tools" and item.get("server_label") == server:
                for listed in objects(item.get("tools")):
                    if listed.get("name") == tool:
                        facts["annotations"] = _object(listed.get("annotations"))
                        facts["description"] = _text(listed.get("description"))
                        facts["parameters"] = _object(listed.get("input_schema"))
    return facts
