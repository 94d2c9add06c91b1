"""Reading a policy from YAML, as people write it."""

from typing import Any, BinaryIO

import msgspec
import yaml

from sayso.errors import SaysoError
from sayso.wire.policy import Rule


def _plain(node: yaml.Node) -> Any:
    """Every scalar stays text, so a group called `no` or a rule called `1.10` keeps its name."""
    if isinstance(node, yaml.SequenceNode):
        return [_plain(each) for each in node.value]
    if not isinstance(node, yaml.MappingNode):
        return (
            None
            if not getattr(node, "style", None) and node.value.lower() in ("", "~", "null")
            else node.value.strip()
        )
    fields: dict[str, Any] = {}
    for key, value in node.value:
        if (name := str(_plain(key)).lower()) in fields:
            raise SaysoError(f"line {key.start_mark.line + 1} gives `{name}` a second time")
        fields[name] = _plain(value)
    return fields


def _split_lists(fields: dict[str, Any], *names: str) -> None:
    """A list may be written as text with commas."""
    for name in names:
        if isinstance(listed := fields.get(name), str):
            fields[name] = [each.strip() for each in listed.split(",")]


def _rule(number: int, fields: Any) -> Rule:
    if not isinstance(fields, dict):
        raise SaysoError(f"rule number {number} must have a name, when and action")
    fields = {name: value for name, value in fields.items() if value is not None}
    if isinstance(action := fields.get("action"), str):
        fields["action"] = action.lower()
    if fields.get("when") in ("True", "TRUE", "False", "FALSE"):
        fields["when"] = fields["when"].lower()
    if isinstance(answerable := fields.get("answerable"), str):
        fields["answerable"] = {"yes": "true", "no": "false"}.get(answerable.lower(), answerable)
    _split_lists(fields, "groups", "editable", "via")
    if isinstance(ways := fields.get("via"), list):
        fields["via"] = [str(way).lower() for way in ways]
    if isinstance(fields.get("escalate"), dict):
        _split_lists(fields["escalate"], "groups")
    if isinstance(fields.get("budgets"), dict):
        fields["budgets"] = [fields["budgets"]]
    try:
        return msgspec.convert(fields, Rule, strict=False)
    except msgspec.ValidationError as error:
        raise SaysoError(f"rule {fields.get('name', number)!r}: {error}") from None


def read(file: BinaryIO) -> list[Rule]:
    raw = file.read()
    try:
        for event in yaml.parse(raw, yaml.SafeLoader):
            # YAML would take the ! of `when: ! args.safe` for a tag and drop it, turning the rule
            # round.
            if getattr(event, "tag", None) and event.start_mark:
                raise SaysoError(
                    f"line {event.start_mark.line + 1} starts a value with !, so put it in quotes"
                )
        root = yaml.compose(raw, yaml.SafeLoader)
        document = root and _plain(root)
        if isinstance(document, dict) and (unknown := document.keys() - {"rules"}):
            raise SaysoError(f"the only top-level field is `rules`, not `{min(unknown)}`")
        rules = document.get("rules") if isinstance(document, dict) else document
        if not isinstance(rules, list):
            raise SaysoError("it has no list of rules. For none at all, write `rules: []`")
        return [_rule(number, fields) for number, fields in enumerate(rules, 1)]
    except SaysoError as error:
        raise SaysoError(f"In {file.name}, {error}.") from None
    except (yaml.YAMLError, RecursionError) as error:
        hint = (
            "Save it as UTF-8, indent with spaces, and put quotes around a `when` that "
            "starts with a symbol."
        )
        raise SaysoError(f"{file.name} is not valid YAML: {error}\n{hint}") from None
