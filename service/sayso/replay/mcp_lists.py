"""Comparing what local MCP servers list today with what they listed in a recording."""

from collections.abc import Iterator

from sayso.replay.changes import changes
from sayso.replay.difference import Difference
from sayso.wire.base import Object


def differences(
    place: str, recorded: list[Object], today: list[Object], *, was_unfiltered: bool
) -> Iterator[Difference]:
    """If the recording is from after a filter, a tool that it lacks need not be new."""
    before = {tool["name"]: tool for tool in recorded}
    after = {tool["name"]: tool for tool in today if was_unfiltered or tool["name"] in before}
    for path, _, detail in changes(before, after, f"mcp_servers.{place}"):
        yield Difference("MCP server changed", path, detail)
