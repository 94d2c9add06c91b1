"""One way in which today's code differs from a recording."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

DROPPED = "input content dropped"
UNGATED = "call no longer gated"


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
