"""What a model exchange looked like on the wire, for traces."""

import json
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2
from agents import Handoff, HostedMCPTool
from pydantic_core import to_jsonable_python

from sayso.wire.base import REDACTED, Object, member, objects
from sayso.worker.openai_agents import endpoints
from sayso.worker.openai_agents.credentials import without_credential_fields

Send = Callable[[httpx2.Request], Awaitable[httpx2.Response]]


def _without_credentials(request: Object) -> Object:
    for tool in objects(request.get("tools")):
        tool |= {name: REDACTED for name in ("authorization", "headers") if tool.get(name)}
        if url := tool.get("server_url"):  # some servers have their key in the path
            tool["server_url"] = (
                f"{urlsplit(url).scheme}://{urlsplit(url).netloc.rpartition('@')[2]}/{REDACTED}"
            )
        for secret in objects(member(tool, "environment", "network_policy", "domain_secrets")):
            secret["value"] = REDACTED
    return request


def _without_echo(body: Any) -> Any:
    """A response repeats the request's tools, credentials included, and its instructions."""
    for each in objects([body, member(body, "response")]):
        each |= {
            name: empty for name, empty in (("tools", []), ("instructions", None)) if name in each
        }
    return body


def _described(tool: Any) -> Object:
    if isinstance(tool, HostedMCPTool):
        return dict(tool.tool_config)
    if isinstance(tool, Handoff):
        return {
            "name": tool.tool_name,
            "description": tool.tool_description,
            "parameters": tool.input_json_schema,
        }
    fields = {"name": "name", "description": "description", "parameters": "params_json_schema"}
    return {name: getattr(tool, field) for name, field in fields.items() if hasattr(tool, field)}


def _as_the_model_saw_it(call: Object) -> Object:
    schema = call.get("output_schema")
    settings = {
        name: value
        for name, value in call["model_settings"].to_json_dict().items()
        if value is not None
    }
    request = {
        **{
            name: REDACTED if name in ("extra_headers", "extra_query") else value
            for name, value in without_credential_fields(settings).items()
        },
        "instructions": call["system_instructions"],
        "input": call["input"],
        "tools": [*map(_described, call["tools"]), *map(_described, call["handoffs"])],
        "output_schema": schema.json_schema() if schema and not schema.is_plain_text() else None,
    }
    return dict(to_jsonable_python(request, fallback=lambda value: type(value).__name__))


class HttpCapture:
    """Sits under the OpenAI client during one exchange.

    A replay sets `answer`, in place of the network.
    """

    def __init__(self) -> None:
        self.answer: Callable[[httpx2.Request, Send], Awaitable[httpx2.Response]] | None = None
        self.sent: Object | None = None
        self.endpoint: Object | None = None
        self._response: httpx2.Response | None = None
        self._chunks: list[bytes] = []

    async def __call__(self, request: httpx2.Request, send: Send) -> httpx2.Response:
        response = await (self.answer(request, send) if self.answer else send(request))
        if request.url.path.endswith(("/responses", "/chat/completions")):
            self.sent = json.loads(request.content)
            self.endpoint = endpoints.of(request)
            self._response = response
            self._chunks = []
            read = response.aiter_bytes

            async def copying(chunk_size: int | None = None) -> AsyncGenerator[bytes, None]:
                async for chunk in read(chunk_size):
                    self._chunks.append(chunk)
                    yield chunk

            response.aiter_bytes = copying  # type: ignore[method-assign]
        return response

    def request(self, call: Object, model: Any) -> Object:
        name = getattr(model, "model", None)
        seen = self.sent or {
            "model": name if isinstance(name, str) else type(model).__name__,
            **_as_the_model_saw_it(call),
        }
        return _without_credentials(seen)

    def wire(self) -> Object | None:
        """The response's body, or its events. None if the model is not on the OpenAI client."""
        if self._response is None:
            return None
        # A trace is no reason to fail a run: what cannot be read is left out.
        with suppress(ValueError, httpx2.ResponseNotRead):
            if not member(self.sent, "stream"):
                return {"body": _without_echo(json.loads(self._response.content))}
            *frames, _unfinished = re.split(rb"\r?\n\r?\n", b"".join(self._chunks))
            payloads = (
                b"\n".join(re.findall(rb"(?m)^data: ?(.*?)\r?$", frame)) for frame in frames
            )
            return {
                "events": [
                    _without_echo(json.loads(each))
                    for each in payloads
                    if each not in (b"", b"[DONE]")
                ]
            }
        return None
