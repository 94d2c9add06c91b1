"""How two traces of one run differ, by meaning."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from sayso.replay.trace import Exchange, RecordedLeg, Trace
from sayso.wire.base import REDACTED, Object, member, objects

DROPPED = "input content dropped"
UNGATED = "call no longer gated"
_ABSENT: Any = object()


@dataclass(frozen=True)
class Difference:
    kind: str
    path: str
    detail: str
    where: str = ""

    @property
    def signature(self) -> tuple[str, ...]:
        """Equal for the same change in different traces, whose content is each their own."""
        own_content = self.path.startswith(
            ("request.input", "request.messages", "response", "output")
        )
        return self.kind, re.sub(r"\[\d+\]", "[]", self.path), "" if own_content else self.detail

    def is_ignored(self, patterns: Sequence[str]) -> bool:
        """A pattern covers a path and all below it. `*` stands for any text."""
        wild = (re.escape(each.strip()).replace(r"\*", ".*") for each in patterns)
        return any(re.fullmatch(rf"{each}([.\[].*)?", self.path) for each in wild)


def _brief(value: Any) -> str:
    text = "nothing" if value is _ABSENT else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 300 else f"{text[:300]}… ({len(text) - 300} more characters)"


def _same_text(old: str, new: str) -> bool:
    """What was redacted in the recording matches anything."""
    if REDACTED not in old:
        return old == new
    first, *middle, last = old.split(REDACTED)
    at = len(first)
    for part in middle:
        if (found := new.find(part, at)) < 0:
            return False
        at = found + len(part)
    return new.startswith(first) and new.endswith(last) and at <= len(new) - len(last)


def _text_change(old: str, new: str) -> tuple[bool, str]:
    """Whether text was only taken away, and the words concerned."""
    before, after = (re.findall(r"\w+|\s+|[^\w\s]", each) for each in (old, new))
    edits = [
        each for each in SequenceMatcher(None, before, after).get_opcodes() if each[0] != "equal"
    ]
    lost = " … ".join(filter(None, ("".join(before[a:b]) for _, a, b, _, _ in edits)))
    gained = " … ".join(filter(None, ("".join(after[a:b]) for _, _, _, a, b in edits)))
    if not gained:
        return True, f"dropped {_brief(lost)}"
    if max(len(old), len(new)) <= 150:
        return False, f"{_brief(old)} became {_brief(new)}"
    return False, f"{_brief(lost)} became {_brief(gained)}" if lost else f"added {_brief(gained)}"


def _identity(item: Any) -> str:
    return str([member(item, name) for name in ("type", "role", "id", "call_id", "tool_call_id")])


def changes(old: Any, new: Any, path: str) -> Iterator[tuple[str, bool, str]]:
    """Each place that differs: its path, whether something was only dropped, and what."""
    if old == new or (old == REDACTED and new is not _ABSENT):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from changes(old.get(key, _ABSENT), new.get(key, _ABSENT), f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list):
        # Items are paired by what they are, so that one missing item does not shift all those after
        # it.
        same_length = len(old) == len(new)
        left, right = (
            [_identity(each) + ("" if same_length else repr(each)) for each in side]
            for side in (old, new)
        )
        for _, a, b, c, d in SequenceMatcher(None, left, right, autojunk=False).get_opcodes():
            for offset in range(max(b - a, d - c)):
                before = old[a + offset] if a + offset < b else _ABSENT
                after = new[c + offset] if c + offset < d else _ABSENT
                yield from changes(before, after, f"{path}[{a + offset}]")
    elif isinstance(old, str) and isinstance(new, str):
        if not _same_text(old, new):
            yield path, *_text_change(old, new)
    elif new is _ABSENT:
        yield path, True, f"dropped {_brief(old)}"
    else:
        yield (
            path,
            False,
            f"added {_brief(new)}" if old is _ABSENT else f"{_brief(old)} became {_brief(new)}",
        )


def _comparable(request: Object) -> Object:
    """Tools by name and, for Chat Completions, the instructions apart from the conversation."""
    request = dict(request)
    if str(request.get("prompt_cache_key")).startswith("agents-sdk:"):
        # The SDK's own: random, or a session's hash.
        del request["prompt_cache_key"]
    if (messages := objects(request.get("messages"))) and messages[0].get("role") == "system":
        request |= {"instructions": messages[0]["content"], "messages": messages[1:]}
    tools = objects(request.get("tools"))
    names = (
        t.get("name") or member(t, "function", "name") or t.get("server_label") or t.get("type")
        for t in tools
    )
    return {**request, "tools": dict(zip(names, tools, strict=True))}


def content_differences(old: Any, new: Any, path: str, where: str) -> Iterator[Difference]:
    for place, dropped, detail in changes(old, new, path):
        yield Difference(DROPPED if dropped else "input content changed", place, detail, where)


def _exchange(old: Exchange, new: Exchange, where: str) -> Iterator[Difference]:
    before = _comparable(old.request)
    after = _comparable(new.request)
    if bool(before.get("stream")) != bool(after.get("stream")):
        # One leg's attempts can differ in this.
        before, after = (
            {**each, "stream": None, "stream_options": None} for each in (before, after)
        )
    kinds = {"model": "model changed", "instructions": "instructions", "tools": "tool schema"}
    for name in {**kinds, **before, **after}:
        values = before.get(name, _ABSENT), after.get(name, _ABSENT), f"request.{name}"
        if name in ("input", "messages"):
            yield from content_differences(*values, where)
        else:
            for path, _, detail in changes(*values):
                detail = (
                    f"{_brief(values[0])} became {_brief(values[1])}" if name == "model" else detail
                )
                yield Difference(kinds.get(name, "settings"), path, detail, where)
    was = list(before["tools"])
    now = list(after["tools"])
    if was != now and set(was) == set(now):
        yield Difference(
            "tool schema", "request.tool_order", f"{_brief(was)} became {_brief(now)}", where
        )
    both_streamed = None not in (old.streamed_text, new.streamed_text)
    for path, _, detail in (
        *changes(old.response["output"], new.response["output"], "response.output"),
        *(
            changes(old.streamed_text, new.streamed_text, "response.stream")
            if both_streamed
            else ()
        ),
    ):
        yield Difference("response read differently", path, detail, where)


def guardrail_differences(
    old: Sequence[list[str]], new: Sequence[list[str]], where: str
) -> Iterator[Difference]:
    """Where guardrails stop something else. `_lost_guardrails` covers those that let all pass."""
    before, after = ({tuple(each) for each in side if each[2] != "allow"} for side in (old, new))
    for kind, name, verdict in sorted(before ^ after):
        when = "now" if (kind, name, verdict) in after else "no longer"
        yield Difference(
            "guardrail result",
            f"guardrails.{name}",
            f"this {kind} guardrail {when} gives: {verdict}",
            where,
        )


def _lost_guardrails(old: Trace, new: Trace) -> Iterator[Difference]:
    """Over the whole run, since a retry can move a guardrail's result to another leg."""
    before, after = (
        {(kind, name) for leg in trace.legs for kind, name, _ in leg.guardrails}
        for trace in (old, new)
    )
    for kind, name in sorted(before - after):
        detail = f"this {kind} guardrail ran in the recording"
        yield Difference("guardrail no longer runs", f"guardrails.{name}", detail)


def _leg(old: RecordedLeg, new: RecordedLeg, number: int) -> Iterator[Difference]:
    answered = {each.key: each for each in new.exchanges}
    for at, each in enumerate(old.exchanges, 1):
        if each.key in answered:
            yield from _exchange(
                each, answered[each.key], f"leg {number}, request {at}, agent {each.agent}"
            )
    yield from guardrail_differences(old.guardrails, new.guardrails, f"leg {number}")


def differences(old: Trace, new: Trace, stopped_by: Difference | None) -> Iterator[Difference]:
    """In the order of the run.

    `stopped_by` is why the replay could not follow the recording to its end.
    """
    for number, (before, after) in enumerate(zip(old.legs, new.legs, strict=False)):
        yield from _leg(before, after, number)
    if stopped_by:
        yield stopped_by
        return
    if (old.error or "").partition(":")[0] != (new.error or "").partition(":")[0]:
        kind = "guardrail result" if "Tripwire" in f"{old.error} {new.error}" else "error"
        yield Difference(
            kind, "error", f"{old.error or 'no error'} became {new.error or 'no error'}"
        )
    if not old.error and not new.error:  # an error cuts off guardrails that run side by side
        yield from _lost_guardrails(old, new)
    for path, _, detail in changes(old.legs[-1].handoffs, new.legs[-1].handoffs, "handoffs"):
        yield Difference("handoff", path, detail)
    if (missing := len(old.exchanges) - len(new.exchanges)) > 0:
        yield Difference(
            "fewer model requests", "requests", f"{missing} of the recorded requests were not made"
        )
    for path, _, detail in changes(old.output, new.output, "output"):
        yield Difference("final output", path, detail)
