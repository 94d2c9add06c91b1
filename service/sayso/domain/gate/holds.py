"""A hold that is in force, and which calls it stops."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from sayso.domain.approvals.calls import names_of
from sayso.text import fold

# Stands for tools whose names are out of sight.
ANY_TOOL = "*"


class Hold(Struct, frozen=True):
    id: str
    tool: str | None = None
    agent: str | None = None
    # Folded.
    tenant: str | None = None
    # Only on Sayso's own: the runs created up to here were open in the state that it found.
    covers_until: datetime | None = None

    def stops(self, tools: Iterable[str], agents: Iterable[str], tenant: str | None) -> bool:
        """`tools` may each have a namespace or a server's label in front."""
        if self.tenant not in (None, fold(tenant or "")):
            return False
        is_its_tool = self.tool is None or any(_is_named(each, self.tool) for each in tools)
        return is_its_tool and (self.agent is None or fold(self.agent) in map(fold, agents))


def _is_named(tool: str, wanted: str) -> bool:
    names = (f".{fold(each)}" for each in names_of(tool))
    return tool.endswith(ANY_TOOL) or any(each.endswith(f".{fold(wanted)}") for each in names)


def tools_of_step(name: str) -> list[str]:
    """The step for a request that could run hosted tools lists them all in its name."""
    # A stored prompt brings tools of its own.
    return [ANY_TOOL if each == "prompt" else each for each in name.split(", ")]
