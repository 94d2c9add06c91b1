"""A pending call: its arguments, its tool's fingerprint, and the digest that is decided on."""

import json
import math
import re
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sayso.wire.approvals import AskedAgain, Edited, Kind
from sayso.wire.base import Object, checksum, member, parse

# Rules alone would go round for ever on a call whose facts never stay the same.
_MOST_SETTLED_BY_RULES = 3
# By the type of a call's item.
KINDS: dict[str, Kind] = {
    "function_call": "function",
    "mcp_approval_request": "hosted_mcp",
    "shell_call": "shell",
    "apply_patch_call": "apply_patch",
    "custom_tool_call": "custom",
}


def qualified(tool: str, namespace: str | None) -> str:
    """With its namespace. The SDK gives a deferred tool its own name as one."""
    return tool if namespace in (None, tool) else f"{namespace}.{tool}"


def names_of(tool: str) -> list[str]:
    """The name, and what may be the tool's own in the SDK's `mcp_SERVER__TOOL`.

    A server's name can have `__` in it too, as the SDK's default names do.
    """
    ends = re.finditer(r"__+", tool) if tool.startswith("mcp_") else ()
    return [tool, *(tool[each.end() :] for each in ends)]


class Call(Struct, frozen=True):
    kind: Kind
    call_id: str
    agent: str
    tool: str
    namespace: str | None
    server: str | None
    arguments_raw: str
    fingerprint: str | None = None
    annotations: Object | None = None
    description: str | None = None
    parameters: Object | None = None
    # If the call is being asked about again: how its tool differs from the one approved before.
    tool_change: str | None = None
    # Whether the tool is another agent.
    runs_agent: bool = False
    # After an edit, `arguments_raw` is what will run, and this is what the model gave.
    original_arguments_raw: str | None = None
    edits: list[Edited] = []
    has_output_guardrails: bool = False
    # What an identical call of the run raised.
    earlier_error: str | None = None
    # What the application knew when the call was asked, or why it could not say.
    facts: Object | None = None
    facts_error: str | None = None
    asked_again: AskedAgain | None = None
    # How many of the askings just before this one were settled by a rule.
    settled_by_rules: int = 0

    @property
    def needs_staff(self) -> bool:
        """Whether no rule may approve it, and no requester confirm it."""
        return bool(self.earlier_error) or self.settled_by_rules >= _MOST_SETTLED_BY_RULES

    @property
    def qualified_tool(self) -> str:
        return qualified(self.tool, self.namespace)

    @property
    def as_asked(self) -> "Call":
        """The call as the model made it, and as the snapshot has it."""
        if self.original_arguments_raw is None:
            return self
        return replace(self, arguments_raw=self.original_arguments_raw, original_arguments_raw=None)

    @property
    def digest(self) -> str:
        bound = (self.kind, self.call_id, self.agent, self.tool, self.namespace, self.server)
        return checksum([*bound, self.arguments_raw, self.fingerprint])

    def arguments(self) -> tuple[Any, str | None]:
        """The parsed arguments, or None and what is wrong with them."""
        if self.kind == "custom":
            return None, None
        try:
            value = parse(self.arguments_raw or "{}", _SOUND_JSON)
        except ValueError as error:
            return None, f"The arguments are not sound JSON: {error}."
        return (
            (value, None)
            if isinstance(value, dict)
            else (None, "The arguments are not a JSON object.")
        )


def _unrepeated(pairs: list[tuple[str, Any]]) -> Object:
    value: Object = {}
    for key, item in pairs:
        if key in value:
            raise ValueError(
                f"the key {key!r} is repeated, and the last value is the one that would run"
            )
        value[key] = item
    return value


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number


_SOUND_JSON = json.JSONDecoder(
    object_pairs_hook=_unrepeated, parse_constant=_finite, parse_float=_finite
)


def signature(tool: str, arguments_raw: str) -> str:
    """Equal for identical calls, however their arguments are spaced, ordered or spelt."""
    decoder = json.JSONDecoder(parse_float=_whole_if_possible)
    try:
        return checksum([tool, parse(arguments_raw or "{}", decoder)])
    except ValueError:
        return checksum([tool, arguments_raw])


def _whole_if_possible(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


def payload(raw: Object) -> str:
    """What a call asks its tool to do, as text. A call of unknown shape is shown whole."""
    if isinstance(raw.get("operations"), list):  # the SDK prefers these to `operation`
        value: Any = {"operations": raw["operations"]}
    else:
        known = raw.get("type") in list(KINDS)
        fields = ("arguments", "action", "operation", "input") if known else ()
        value = next((raw[field] for field in fields if raw.get(field) is not None), raw)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_text(output: Any) -> str:
    """A result that a person gave, as the model reads it."""
    return output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)


def edit_note(tool: str, arguments_raw: str) -> str:
    """What the model reads after the result of an edited call."""
    return (
        f"[A reviewer corrected this call before it ran. {tool} ran once, with these arguments: "
        f"{arguments_raw}. That is final: "
        "report these values, and do not repeat the original call.]"
    )


def fingerprint(parameters: Any = None, endpoint: Any = None) -> str:
    """A tool's definition as one hash per part, so a change can be named and no URL is kept."""
    parts: Object = {}
    if isinstance(parameters, dict):
        properties = member(parameters, "properties")
        if isinstance(properties, dict):
            parts = {f"parameter {name!r}": schema for name, schema in properties.items()}
        parts["the schema"] = parameters
    if endpoint is not None:
        parts["the endpoint"] = endpoint
    return json.dumps({part: checksum(value)[:24] for part, value in parts.items()}, sort_keys=True)


def hosted_fingerprint(tool_config: Any) -> str:
    address = {key: member(tool_config, key) for key in ("server_url", "connector_id", "tunnel_id")}
    return fingerprint(endpoint={key: value for key, value in address.items() if value})


def changes(recorded: str | None, current: str) -> list[str]:
    """How a tool differs from the one that was approved."""
    if recorded is None or recorded == current:
        return []
    try:
        before = dict(json.loads(recorded))
        now = json.loads(current)
    except (ValueError, TypeError):
        return ["its fingerprint changed"]
    if "the endpoint" not in before:  # taken from a snapshot, which has no local MCP address
        now.pop("the endpoint", None)
    found = {
        part: "was added" if part not in before else "was removed" if part not in now else "changed"
        for part in sorted(before.keys() | now.keys())
        if before.get(part) != now.get(part)
    }
    if len(found) > 1:
        found.pop("the schema", None)
    return [f"{part} {how}" for part, how in found.items()]


def already_run(output: str | None) -> str:
    """What the model reads of a finished call whose result cannot be given as the tool's."""
    return f"This call has already run and was not repeated. Its result: {output}"
