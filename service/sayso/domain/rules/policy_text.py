"""A policy as YAML: reading it as people write it, and writing it out."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import msgspec
import yaml

from sayso.errors import SaysoError
from sayso.text import visible
from sayso.wire.base import objects
from sayso.wire.policy import Rule

_MOST_VALUES = 200_000
_NEVER_WRAPPED = 1_000_000
_EXPRESSIONS = ("when", "sum", "per")
# A string may hold two slashes, as a URL does.
_CEL_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|(?P<comment>//.*)""")
_OPERATOR_AT_LINE_START = re.compile(r"\n[^\S\n]*([-&|?.<>=!+*/%[]|in\b)")
_HASHTAG = re.compile(r"[ \t]+(#[^\s#]+)")


def _comment_takes_in_code(expression: str, *, as_written: str) -> bool:
    """A line that goes on from a whole expression begins with an operator."""
    operators = _OPERATOR_AT_LINE_START.findall(as_written)
    comments = (each["comment"] for each in _CEL_STRING_OR_COMMENT.finditer(expression))
    unquoted = as_written.replace("''", "'")
    joined = [each for each in comments if each and each not in as_written and each not in unquoted]
    return any(operator in comment[2:] for comment in joined for operator in operators)


def _require_nothing_lost_to_a_comment(name: str, value: yaml.Node) -> None:
    if not isinstance(value, yaml.ScalarNode):
        return
    start, end = value.start_mark, value.end_mark
    text = start.buffer or ""
    if not value.value and not value.style and (tag := _HASHTAG.match(text, end.pointer)):
        raise SaysoError(
            f"line {start.line + 1} leaves `{name}` empty, as # starts a comment. "
            f"If you mean {tag[1]}, put it in quotes"
        )
    is_joined = name in _EXPRESSIONS and value.style != "|"
    if is_joined and _comment_takes_in_code(
        value.value, as_written=text[start.pointer : end.pointer]
    ):
        raise SaysoError(
            f"the lines of `{name}` at line {start.line + 1} are joined into one, so its // "
            f"comment takes in those that follow. Start it with `{name}: |`"
        )


def _plain(node: yaml.Node, counter: Iterator[int]) -> Any:
    """Every scalar stays text, so a group called `no` or a rule called `1.10` keeps its name."""
    if next(counter) > _MOST_VALUES:  # a few aliases can stand for billions
        raise SaysoError(f"there are more than {_MOST_VALUES:,} values")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(each, counter) for each in node.value]
    if not isinstance(node, yaml.MappingNode):
        is_null = not getattr(node, "style", None) and node.value.lower() in ("", "~", "null")
        return None if is_null else node.value.strip()
    fields: dict[str, Any] = {}
    for key, value in node.value:
        if (name := str(_plain(key, counter)).lower()) in fields:
            raise SaysoError(f"line {key.start_mark.line + 1} gives `{name}` a second time")
        _require_nothing_lost_to_a_comment(name, value)
        fields[name] = _plain(value, counter)
    return fields


def _split_lists(fields: dict[str, Any], *names: str) -> None:
    """A list may be written as text with commas."""
    for name in names:
        if isinstance(listed := fields.get(name), str):
            fields[name] = [each.strip() for each in listed.split(",")]


def _allow_yes_and_no(fields: dict[str, Any], name: str) -> None:
    if isinstance(said := fields.get(name), str):
        fields[name] = {"yes": "true", "no": "false"}.get(said.lower(), said)


def _rule(number: int, fields: Any) -> Rule:
    if not isinstance(fields, dict):
        raise SaysoError(f"rule number {number} must have a name, when and action")
    fields = {name: value for name, value in fields.items() if value is not None}
    if isinstance(action := fields.get("action"), str):
        fields["action"] = action.lower()
    if fields.get("when") in ("True", "TRUE", "False", "FALSE"):
        fields["when"] = fields["when"].lower()
    _allow_yes_and_no(fields, "answerable")
    _split_lists(fields, "groups", "editable", "via")
    if isinstance(ways := fields.get("via"), list):
        fields["via"] = [str(way).lower() for way in ways]
    if isinstance(fields.get("escalate"), dict):
        _split_lists(fields["escalate"], "groups")
    if isinstance(fields.get("budgets"), dict):
        fields["budgets"] = [fields["budgets"]]
    for budget in objects(fields.get("budgets")):
        _allow_yes_and_no(budget, "shared")
    try:
        return msgspec.convert(fields, Rule, strict=False)
    except msgspec.ValidationError as error:
        raise SaysoError(f"rule {fields.get('name', number)!r}: {error}") from None


def read(raw: bytes | str, source: str) -> list[Rule]:
    """`source` says in a message where the text is from."""
    try:
        for event in yaml.parse(raw, yaml.SafeLoader):
            # YAML would take the ! of `when: ! args.safe` for a tag and drop it, turning the rule
            # round.
            if getattr(event, "tag", None) and event.start_mark:
                raise SaysoError(
                    f"line {event.start_mark.line + 1} starts a value with !, so put it in quotes"
                )
        root = yaml.compose(raw, yaml.SafeLoader)
        document = root and _plain(root, itertools.count())
        if isinstance(document, dict) and (unknown := document.keys() - {"rules"}):
            raise SaysoError(f"the only top-level field is `rules`, not `{min(unknown)}`")
        rules = document.get("rules") if isinstance(document, dict) else document
        if not isinstance(rules, list):
            raise SaysoError("it has no list of rules. For none at all, write `rules: []`")
        return [_rule(number, fields) for number, fields in enumerate(rules, 1)]
    except SaysoError as error:
        raise SaysoError(f"In {source}, {error}.") from None
    except (yaml.YAMLError, RecursionError) as error:
        hint = (
            "Save it as UTF-8, indent with spaces, and put quotes around a `when` that "
            "starts with a symbol."
        )
        raise SaysoError(f"{source} is not valid YAML: {error}\n{hint}") from None


def written(rules: list[Rule]) -> str:
    document = {"rules": msgspec.to_builtins(rules)}
    text = yaml.safe_dump(document, sort_keys=False, width=_NEVER_WRAPPED, allow_unicode=True)
    if visible(text, keep="\n") != text:  # YAML's own escapes read back as they were
        text = yaml.safe_dump(document, sort_keys=False, width=_NEVER_WRAPPED)
    return text
