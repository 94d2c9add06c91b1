"""Stands in for a language model when there is no OPENAI_API_KEY. It only looks for two words."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator
from typing import Any

import httpx2
from agents import OpenAIResponsesModel, set_tracing_disabled
from openai import AsyncOpenAI

from sayso.demo import model


def _output(last: dict[str, Any]) -> list[dict[str, Any]]:
    if last.get("type") == "function_call_output":
        result = last["output"].partition("\n")[0]
        refused = result.startswith("The call was refused")
        return [
            model.message("That was not approved, so nothing has changed." if refused else result)
        ]
    said = str(last["content"])
    call_id = secrets.token_hex(6)
    if "address" in said.lower():
        address = said.partition(" to ")[2].strip(" .") or "12 Garden Row"
        return [model.function_call(call_id, "change_address", {"address": address})]
    if "refund" in said.lower():
        return [
            model.message(
                "I am sorry about your olive tree. I will ask a colleague to approve a full refund."
            ),
            model.function_call(call_id, "refund", {"order": "A1", "cents": 24900}),
        ]
    return [model.message("Happy to help. I can change your address, or refund an order.")]


def _answer(request: httpx2.Request) -> httpx2.Response:
    body = json.loads(request.content)

    async def slowly() -> AsyncIterator[bytes]:
        for event in model.events(model.response(body, _output(body["input"][-1]))):
            await asyncio.sleep(0.08)
            yield f"data: {json.dumps(event)}\n\n".encode()

    return httpx2.Response(200, content=slowly())


def scripted_model() -> OpenAIResponsesModel:
    set_tracing_disabled(True)
    http = httpx2.AsyncClient(transport=httpx2.MockTransport(_answer))
    client = AsyncOpenAI(api_key="unused", base_url="http://scripted.invalid", http_client=http)
    return OpenAIResponsesModel("scripted", client)
