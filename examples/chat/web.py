"""The web tier: `uvicorn web:app`. It has a key with the role `app`, and no agent code."""

import hashlib
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from litestar import Litestar, Request, Response, get, post
from litestar.exceptions import NotAuthorizedException, NotFoundException
from litestar.params import FromPath, JSONBody
from litestar.response import ServerSentEvent, ServerSentEventMessage
from litestar.static_files import create_static_files_router

from sayso import ApiError, Client, Run

PAGE = Path(__file__).parent / "page"
Http = Request[Any, Any, Any]
client = Client()
said: dict[str, list[str]] = {}  # by run; use your own cache here


@dataclass
class Message:
    text: str


@dataclass
class Confirmation:
    digest: str
    yes: bool


def customer(request: Http) -> str:
    """Put your own sign-in here. This example takes each browser for one customer."""
    if "customer" not in request.cookies:
        raise NotAuthorizedException
    return f"customer-{hashlib.sha256(request.cookies['customer'].encode()).hexdigest()[:16]}"


async def words_of(run: Run) -> list[str]:
    """All that the agent said in a turn that has ended, also before its pauses."""
    if run.ended_at and run.id not in said:
        parts: dict[str, str] = {}
        async for event in client.follow(run.id):
            if event.type == "delta":
                earlier = "" if event.data.discard else parts.get(event.data.part, "")
                parts[event.data.part] = earlier + event.data.text
        said[run.id] = [text for text in parts.values() if text]
    return said.get(run.id, [])


async def as_turn(run: Run) -> dict[str, Any]:
    """Only what the customer should see."""
    return {
        "id": run.id,
        "message": run.metadata["message"],
        "status": "queued" if run.queued_behind else run.status,
        "words": await words_of(run),
        "calls": [
            {
                "id": each.id,
                "tool": each.tool,
                "arguments": each.arguments,
                "digest": each.digest,
                "is_yours": each.confirm,
            }
            for each in run.approvals
            if each.status == "pending"
        ],
    }


@get("/")
async def index(request: Http) -> Response[str]:
    response = Response((PAGE / "index.html").read_text(), media_type="text/html")
    token = request.cookies.get("customer") or secrets.token_urlsafe()
    response.set_cookie("customer", token, httponly=True, samesite="strict")
    return response


@get("/turns")
async def turns(request: Http) -> list[dict[str, Any]]:
    newest_first = [
        await as_turn(run) async for run in client.list_runs(session_id=customer(request))
    ]
    return newest_first[::-1]


@post("/turns")
async def send(request: Http, data: JSONBody[Message]) -> None:
    await client.enqueue(
        "support",
        data.text,
        session_id=customer(request),
        requested_by=customer(request),
        metadata={"message": data.text},
        on_busy="queue",
        stream=True,
    )


@get("/turns/{run_id:str}/stream")
async def follow(request: Http, run_id: FromPath[str]) -> ServerSentEvent:
    # The app key sees every customer's runs, so this check is the application's to make.
    if (await client.get_run(run_id)).session_id != customer(request):
        raise NotFoundException

    async def events() -> AsyncIterator[ServerSentEventMessage]:
        async for event in client.follow(run_id, after=request.headers.get("last-event-id")):
            if event.type != "step":
                data = msgspec.json.encode(event.data).decode() if event.type == "delta" else "{}"
                yield ServerSentEventMessage(data, event=event.type, id=event.id)

    return ServerSentEvent(events())


@post("/calls/{approval_id:str}")
async def confirm(request: Http, approval_id: FromPath[str], data: JSONBody[Confirmation]) -> None:
    decide = client.approve if data.yes else client.reject
    await decide(approval_id, digest=data.digest, on_behalf_of=customer(request))


def refused(_request: Http, error: ApiError) -> Response[None]:
    return Response(None, status_code=error.status)


app = Litestar(
    [index, turns, send, follow, confirm, create_static_files_router("/page", [PAGE])],
    exception_handlers={ApiError: refused},
)
