"""Showing and sending text that somebody else wrote."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

_NOT_PLAIN = re.compile(r"[^\x20-\x7e]")
# Drawn as nothing, although Unicode files them as letters, marks or symbols.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0e\uffa0\U000e0100-\U000e01ef]"
)
_HALF_A_PAIR = re.compile("[\ud800-\udfff]")


def is_hidden(char: str) -> bool:
    """Whether a reader would miss the character, or a terminal would obey it."""
    return char != " " and (unicodedata.category(char)[0] in "CZ" or bool(_BLANK.match(char)))


def visible(text: str, keep: str = "") -> str:
    """The text with its hidden characters, except those in `keep`, written as escapes."""

    def show(match: re.Match[str]) -> str:
        char = match[0]
        return (
            char.encode("unicode_escape").decode() if char not in keep and is_hidden(char) else char
        )

    return _NOT_PLAIN.sub(show, text)


def well_formed(value: Any) -> Any:
    """A JSON value with U+FFFD for each half of a surrogate pair, which no request can carry."""
    if isinstance(value, str):
        return value if value.isascii() else _HALF_A_PAIR.sub("\ufffd", value)
    if isinstance(value, dict):
        return {well_formed(name): well_formed(each) for name, each in value.items()}
    if isinstance(value, list):
        return [well_formed(each) for each in value]
    return value


def fold(name: str) -> str:
    """The name of a person, a group or a tenant, for comparing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def unquoted(setting: str) -> str:
    """Without outer space, or the quotes that `docker run --env-file` leaves around a value."""
    return re.sub(r"""\A(["'])(.*)\1\Z""", r"\2", setting.strip(), flags=re.DOTALL).strip()


def folded(names: Iterable[str] | None) -> list[str] | None:
    return None if names is None else sorted(set(map(fold, names)))


def label(text: str) -> str:
    """Any text as a name that PostgreSQL can store and index."""
    return visible(text)[:300]


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
