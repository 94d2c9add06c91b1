"""A scripted stand-in for the Responses API, on loopback. No language model is involved."""

import json
import secrets
from collections.abc import Callable, Iterator

from sayso.demo.loopback import Answer, Loopback
from sayso.wire.base import Object


def message(text: str) -> Object:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {
        "type": "message",
        "id": "msg_scripted",
        "role": "assistant",
        "status": "completed",
        "content": content,
    }


def function_call(call_id: str, name: str, arguments: Object | str) -> Object:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {
        "type": "function_call",
        "id": f"fc_{call_id}",
        "call_id": call_id,
        "name": name,
        "arguments": text,
    }


def approval_request(id: str, server: str, name: str, arguments: Object) -> Object:
    text = json.dumps(arguments)
    return {
        "type": "mcp_approval_request",
        "id": id,
        "server_label": server,
        "name": name,
        "arguments": text,
    }


def mcp_call(request: Object, output: str) -> Object:
    asked = {key: request[key] for key in ("server_label", "name", "arguments")}
    return {
        "type": "mcp_call",
        "id": f"mcp_{request['id']}",
        "approval_request_id": request["id"],
        **asked,
        "output": output,
    }


def response(request: Object, output: list[Object]) -> Object:
    """A Responses API body. Tokens are counted as four characters each."""
    id = secrets.token_hex(8)
    output = [
        {**item, "id": f"msg_{id}"} if item.get("id") == "msg_scripted" else item for item in output
    ]
    used = {
        "input_tokens": len(json.dumps(request.get("input"))) // 4,
        "output_tokens": len(json.dumps(output)) // 4,
    }
    details = {
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    return {
        "id": f"resp_{id}",
        "object": "response",
        "created_at": 0,
        "model": request.get("model"),
        "status": "completed",
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": request.get("tools", []),
        "usage": {**used, "total_tokens": sum(used.values()), **details},
    }


def events(body: Object) -> Iterator[Object]:
    yield {"type": "response.created", "response": {**body, "status": "in_progress", "output": []}}
    for index, item in enumerate(body["output"]):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        if item["type"] == "message":
            place = {
                "item_id": item["id"],
                "output_index": index,
                "content_index": 0,
                "logprobs": [],
            }
            text = item["content"][0]["text"]
            for start in range(0, len(text), 16):
                yield {
                    "type": "response.output_text.delta",
                    "delta": text[start : start + 16],
                    **place,
                }
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{body['status']}", "response": body}


def encoded(request: Object, status: int, body: Object) -> tuple[str, bytes]:
    """The content type and bytes of an answer."""
    if status != 200 or not request.get("stream"):
        return "application/json", json.dumps(body).encode()
    lines = (
        f"data: {json.dumps({**event, 'sequence_number': n})}\n\n"
        for n, event in enumerate(events(body))
    )
    return "text/event-stream", "".join(lines).encode()


class ScriptedServer(Loopback):
    """`answer` turns a request's path and body into a status and a body, or a whole answer."""

    def __init__(self, answer: Callable[[str, Object], tuple[int, Object] | Answer]) -> None:
        def handle(path: str, _headers: dict[str, str], raw: bytes) -> Answer:
            request = json.loads(raw)
            answered = answer(path, request)
            if len(answered) == 3:
                return answered
            status, body = answered
            content_type, content = encoded(request, status, body)
            return status, {"content-type": content_type}, content

        super().__init__(handle)
        self.url += "/v1"
