"""Finding the credentials that agents hold, and taking them out of what is stored."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from agents import Agent, HostedMCPTool

from sayso.wire.base import CREDENTIAL_FIELD, REDACTED, member
from sayso.worker.openai_agents import sdk_private

# Headers and query parameters with other names hold ordinary words, such as "production".
IN_A_REQUEST = re.compile("auth|key|token|secret|pass|cookie|credential|sig", re.IGNORECASE)
# Some servers have their key in the path.
LONG_PATH_PART = re.compile(r"[^/]{20,}")
_FIELD = re.compile(CREDENTIAL_FIELD, re.IGNORECASE)
_SHORTEST = 8
# A shorter key is a local server's placeholder, such as "not-needed".
_SHORTEST_MODEL_KEY = 16


def _of_server(config: Any) -> Iterator[str | None]:
    url = urlsplit(member(config, "server_url") or member(config, "url") or "")
    for name, value in [*parse_qsl(url.query), *(member(config, "headers") or {}).items()]:
        if IN_A_REQUEST.search(name):
            yield str(value).split(" ")[-1]
    for name, value in (member(config, "env") or {}).items():
        if _FIELD.fullmatch(name):
            yield value
    yield member(config, "authorization")
    yield url.password
    yield from LONG_PATH_PART.findall(url.path)


def held_by(agents: Iterable[Agent[Any]]) -> list[str]:
    """Longest first."""
    found = [os.environ.get("OPENAI_API_KEY"), os.environ.get("SAYSO_KEY")]
    for agent in agents:
        key = getattr(sdk_private.openai_client(agent.model) or agent.model, "api_key", None)
        if isinstance(key, str) and len(key) >= _SHORTEST_MODEL_KEY:
            found.append(key)
        for server in agent.mcp_servers:
            params = getattr(server, "params", None)
            found += _of_server(getattr(params, "__dict__", params))
        for tool in agent.tools:
            if isinstance(tool, HostedMCPTool):
                found += _of_server(tool.tool_config)
    long_enough = {each for each in found if each and len(each) >= _SHORTEST}
    return sorted(long_enough, key=len, reverse=True)


def removed(value: Any, credentials: list[str]) -> Any:
    text = original = json.dumps(value)
    for credential in credentials:
        text = text.replace(json.dumps(credential)[1:-1], REDACTED)
    try:
        return value if text == original else json.loads(text)
    except ValueError:  # the credential read as a number, or as part of an escape
        return REDACTED if isinstance(value, str) else type(value)()


def without_credential_fields(settings: Any) -> Any:
    """For a model's settings, where other providers take their keys."""
    if not isinstance(settings, dict):
        return settings
    return {
        name: REDACTED
        if isinstance(value, str) and _FIELD.fullmatch(name)
        else without_credential_fields(value)
        for name, value in settings.items()
    }
