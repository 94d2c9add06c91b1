"""Taking secrets and personal data out of a trace.

A value is replaced wherever it occurs, so the trace still replays.
"""

import ast
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import msgspec

from sayso.replay import identities, personal_data, secret_text
from sayso.replay.personal_data import Found
from sayso.replay.places import (
    Slot,
    holds_user_data,
    slots,
    steps_of,
    streamed_texts,
    texts_in,
    unescaped,
)
from sayso.replay.suite import Redaction
from sayso.replay.trace import Trace
from sayso.wire.base import CREDENTIAL_FIELD, REDACTED, Object, objects

Clean = Callable[[str], str]
_NO_OPTIONS = Redaction()

# Outside the user's data, these say what an item is, or pair it with another.
_STRUCTURE = re.compile(
    r"format|kind|key|type|role|name|agent|tool|id|(call|item|run|approval_request)_id"
    r"|model|recorded_at|asked_at|agent_version"
)
_FIELD_NAME = re.compile(r"[A-Za-z_$][\w$-]*")
_WORDS = re.compile(r"[A-Za-z_$-]+")
# Shorter values would take innocent text with them. They are replaced in their own field only.
_SHORTEST = 4


@dataclass(frozen=True, kw_only=True)
class Redacted:
    """`replaced` counts the different values of each kind."""

    trace: Trace
    replaced: Counter[str]


@dataclass(frozen=True, kw_only=True)
class _Fields:
    """Which fields hold secrets. Those that the user names count in the user's data only."""

    named: set[str]
    kept: set[str]

    def is_secret(self, name: str, is_user_data: bool = True) -> bool:
        name = name.lower()
        is_credential = re.fullmatch(f"{CREDENTIAL_FIELD}|(set-)?cookies?", name) is not None
        return name not in self.kept and (is_credential or (is_user_data and name in self.named))

    def values(self, value: Any, *, is_user_data: bool, inside: bool = False) -> Iterator[Any]:
        """Every text and number under such a field, also in JSON or Python held as text."""
        if isinstance(value, dict):
            for key, item in value.items():
                is_a_schema = key == "properties" and "type" in value
                if key != "logprobs" and not is_a_schema:
                    yield from self.values(
                        item,
                        is_user_data=is_user_data or holds_user_data(value, key),
                        inside=inside or self.is_secret(str(key), is_user_data),
                    )
        elif isinstance(value, list | tuple):
            for item in value:
                yield from self.values(item, is_user_data=is_user_data, inside=inside)
        elif inside and type(value) in (str, int, float):
            yield value
        elif isinstance(value, str) and value[:1] in ("{", "["):
            for read in (json.loads, ast.literal_eval):
                with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                    yield from self.values(read(value), is_user_data=True)
                    return


def _as_word(text: str) -> str:
    """A pattern for it on its own, which it also is after an escaped line break."""
    return rf"(?:(?<![^\W_])|(?<=\\[nrt])){re.escape(text)}(?![^\W_])"


def _spellings(text: str) -> list[str]:
    """As it is, and as it is written in JSON or Python, also where that is held as text again."""
    found = [text]
    for _ in range(2):
        found += [write(each)[1:-1] for each in found for write in (json.dumps, repr)]
    return found


def _replacer(replacements: Mapping[str, str], whole_words: Set[str] = frozenset()) -> Clean:
    """Replaces in one pass, so that a stand-in is never taken for a value."""
    spelt: dict[str, str] = {}
    patterns = {}
    for value, replacement in replacements.items():
        for each, other in zip(_spellings(value), _spellings(replacement), strict=True):
            spelt.setdefault(each, other)
            if value in whole_words:
                patterns[each] = _as_word(each)
            else:
                patterns[each] = rf"(?<!\d){each}(?!\d)" if each.isdigit() else re.escape(each)
    if not spelt:
        return str
    finder = re.compile("|".join(patterns[each] for each in sorted(spelt, key=len, reverse=True)))
    return lambda text: finder.sub(lambda match: spelt[match[0]], text)


def _short_cleaner(secrets: set[Any], chosen: _Fields) -> Clean:
    """Replaces these values only where a text has them right after a secret field's name."""
    replacements = {str(each): REDACTED if isinstance(each, str) else "0" for each in secrets}
    if not replacements:
        return str
    values = "|".join(map(re.escape, replacements))
    pair = re.compile(rf"""(?<![\w-])(([\w-]+)\\*["']?\s*[:=]\s*\\*["']?)({values})(?![\w.])""")

    def replace(match: re.Match[str]) -> str:
        lead, name, value = match.groups()
        return lead + replacements[value] if chosen.is_secret(name) else match[0]

    return lambda text: pair.sub(replace, text)


def _secret_cleaner(secrets: set[Any], *, chosen: _Fields, patterns: Sequence[str]) -> Clean:
    long = {each for each in secrets if len(str(each)) >= _SHORTEST}
    texts = {each for each in long if isinstance(each, str)}
    without_long = _replacer(dict.fromkeys(texts, REDACTED))
    without_short = _short_cleaner(secrets - long, chosen)
    finders = [(re.compile(each), REDACTED) for each in patterns]
    # A number becomes 0, so that the JSON around it can still be read.
    for number in long - texts:
        finders.append((re.compile(rf"(?<![\w.]){re.escape(str(number))}(?!\w)"), "0"))

    @cache
    def clean(text: str) -> str:
        text = without_short(without_long(text))
        for finder, replacement in finders:
            text = finder.sub(replacement, text)
        return text

    return clean


def _personal_data(
    document: Object, without_secrets: Clean, names: Set[str]
) -> tuple[list[Found], set[str]]:
    """All of it, in the run's order, and the texts among it that today's code may write again.

    Those are in the instructions or the tools, or a request had them before anything else did.
    """

    @cache
    def in_text(text: str) -> list[Found]:
        text = unescaped(without_secrets(text))
        named = (name for name in names if name in text and re.search(_as_word(name), text))
        return sorted(
            [*personal_data.find(text), *(Found(identities.KIND, each) for each in named)]
        )

    def within(value: Any) -> dict[Found, None]:
        return {found: None for text in texts_in(value) for found in in_text(text)}

    ending = [document["output"], document["error"]]
    seen = within({**document, "legs": None, "output": None, "error": None})
    from_code: set[Found] = set()
    for leg in document["legs"]:
        for step in leg.get("steps", []):
            request = step.get("request", {})
            system = [each for each in objects(request.get("messages")) if each["role"] == "system"]
            from_code |= within([request.get("instructions"), request.get("tools"), system]).keys()
            from_code |= within(request).keys() - seen.keys()
            seen |= within(step)
        seen |= within(leg)
    from_code |= within(ending).keys() - seen.keys()
    return list(seen | within(ending)), {each.text for each in from_code}


def _stand_ins(found: Iterable[Found]) -> dict[str, str]:
    numbers: dict[str, int] = {}
    return {
        each.text: each.stand_in(numbers.setdefault(each.identity, len(numbers))) for each in found
    }


def _clean_slot(slot: Slot, clean: Clean) -> None:
    container, key, is_user_data = slot
    value = container[key]
    if isinstance(value, str):
        if is_user_data or not _STRUCTURE.fullmatch(str(key)):
            container[key] = clean(value)
    elif (cleaned := clean(str(value))) != str(value):
        container[key] = 0 if REDACTED in cleaned else type(value)(cleaned)


def _clean_field_names(value: Any, clean: Clean) -> None:
    if isinstance(value, dict):
        fields = list(value.items())
        value.clear()
        for number, (name, item) in enumerate(fields):
            cleaned = clean(name)
            value[f"{cleaned} {number}" if cleaned in value else cleaned] = item
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _clean_field_names(item, clean)


def redacted(trace: Trace, options: Redaction = _NO_OPTIONS) -> Redacted:
    document = msgspec.to_builtins(trace)
    chosen = _Fields(named=set(options.redact_field), kept=set(options.keep_field))
    secrets = set(chosen.values(document, is_user_data=False))
    for text in set(texts_in(document)):
        secrets.update(secret_text.find(unescaped(text), chosen.is_secret))
    secrets = {each for each in secrets if not str(each).startswith(REDACTED[:-1])} - {""}
    without_secrets = _secret_cleaner(secrets, chosen=chosen, patterns=options.redact)
    names = identities.of(trace, kept=chosen.kept)
    found, from_code = _personal_data(document, without_secrets, names)
    stand_ins = _stand_ins(found)
    with_stand_ins = _replacer(stand_ins, whole_words=names)

    @cache
    def clean(text: str) -> str:
        return with_stand_ins(without_secrets(text))

    # Today's code writes the real value, which only `REDACTED` matches.
    without_own = _replacer(dict.fromkeys(from_code, REDACTED), whole_words=names)
    for slot in slots([step.get("request") for step in steps_of(document)]):
        _clean_slot(slot, without_own)
    for name in ("output", "error"):
        if isinstance(document[name], str):
            document[name] = without_own(document[name])

    streams = [
        (pieces, "".join(of[key] for of, key in pieces)) for pieces in streamed_texts(document)
    ]
    for slot in slots(document):
        value = slot.container[slot.key]
        if value in secrets and chosen.is_secret(str(slot.key), slot.is_user_data):
            slot.container[slot.key] = REDACTED if isinstance(value, str) else 0
        else:
            _clean_slot(slot, clean)
    for pieces, whole in streams:
        if clean(whole) != whole:  # a text that changes goes whole into its first delta
            for number, (container, key) in enumerate(pieces):
                container[key] = "" if number else clean(whole)
    if trace.session_id and document["session_id"] == trace.session_id:  # too short to search for
        document["session_id"] = Found(identities.KIND, trace.session_id).stand_in(len(found))

    within_name = _replacer({text: stand_ins[text] for text in stand_ins.keys() - names})

    def clean_name(name: str) -> str:
        """Code reads a field by its name, which may have a value as one of its words."""
        is_a_value = (name in stand_ins or name in secrets) and not _WORDS.fullmatch(name)
        return clean(name) if is_a_value or not _FIELD_NAME.fullmatch(name) else within_name(name)

    _clean_field_names(document, clean_name)

    if trace.snapshot and document["snapshot"] != trace.snapshot:
        from sayso.worker.openai_agents import call_digests  # the SDK is slow to import

        document["snapshot"] = call_digests.renewed(trace.snapshot, document["snapshot"])
    replaced = Counter(kind for kind, _ in {(each.kind, each.identity) for each in found})
    return Redacted(
        trace=msgspec.convert(document, Trace), replaced=replaced + Counter(secret=len(secrets))
    )
