"""What the demo does and says."""

import asyncio
import json
from concurrent.futures import Future
from contextlib import AsyncExitStack

import click
from agents import set_tracing_disabled
from openai import AsyncOpenAI
from standardwebhooks import Webhook

from sayso.client import Client
from sayso.demo import shop
from sayso.demo.loopback import Answer, Loopback
from sayso.demo.model import ScriptedServer
from sayso.errors import ApiError
from sayso.server.serve import serving
from sayso.settings import Settings
from sayso.store.core.save import publish
from sayso.store.db.pool import Store
from sayso.store.identity import keys, sign_ins
from sayso.text import visible
from sayso.wire.base import Object
from sayso.wire.keys import NewKey
from sayso.wire.runs import Run
from sayso.worker.openai_agents.sayso import Sayso

_SESSION = "customer-42"
_REQUEST = "My order A1 arrived broken. Please refund the 499 cents and close ticket 7."


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _show_pause(run: Run) -> None:
    _heading(f"The run paused on {len(run.approvals)} calls. Its snapshot is in PostgreSQL.")
    for each in run.approvals:
        click.echo(f"  {each.id}  {each.tool} ({each.kind})  {each.arguments_raw}")
        if each.over_budget:
            click.echo(f"      {each.over_budget.in_words} So a person decides.")
        if each.facts:
            click.echo(f"      The shop knows: {json.dumps(each.facts)}")


def _show_how_to_decide(run: Run, url: str, key: str, token: str) -> None:
    _heading("The agent asks for 4999 cents. Open the refund in the inbox and correct it to 499.")
    click.echo("  This link signs you in, once:")
    click.echo(f"  {url}/signin?token={token}")
    _heading("Or from another terminal (end the URL in /reject to refuse):")
    for each in run.approvals:
        click.echo(
            f"  curl -X POST -H 'Authorization: Bearer {key}' {url}/v1/approvals/{each.id}/approve"
        )


class _Consumer(Loopback):
    """A webhook consumer that checks signatures with the reference library."""

    def __init__(self) -> None:
        super().__init__(self._receive)
        self.secret = ""
        self.verified: Future[Object] = Future()

    def _receive(self, _path: str, headers: dict[str, str], body: bytes) -> Answer:
        self.verified.set_result(Webhook(self.secret).verify(body, headers))
        return 204, {}, b""


async def run(dsn: str, settings: Settings, port: int, auto: bool) -> bool:
    """Returns whether the run completed."""
    set_tracing_disabled(True)
    async with AsyncExitStack() as stack:
        store = await stack.enter_async_context(Store.open(dsn, settings))
        async with store.connect() as db:
            worker_key = (await keys.create(db, NewKey("demo-worker", "worker"))).key
            admin_key = (await keys.create(db, NewKey("demo-reviewer", "admin"))).key or ""
            token = await sign_ins.create(db, admin_key, one_time=True)
            await publish(db)
        url = await stack.enter_async_context(serving(store, "127.0.0.1", port))
        scripted = stack.enter_context(ScriptedServer(shop.answer))
        openai = await stack.enter_async_context(
            AsyncOpenAI(base_url=scripted.url, api_key="scripted")
        )
        sayso = await stack.enter_async_context(Sayso(url, worker_key))
        reviewer = await stack.enter_async_context(Client(url, admin_key))
        consumer = stack.enter_context(_Consumer())
        consumer.secret = (
            await reviewer.create_webhook(consumer.url, events=["run.resumed"])
        ).secret or ""
        await reviewer.put_policy(shop.RULES)
        agent = shop.support_agent(openai)
        sayso.register(agent, facts={"refund": shop.about_order})
        click.echo(f"Sayso is serving on {url}, with a throwaway database.")
        click.echo("The SDK and the OpenAI client are real. The model is scripted, on loopback.")

        _heading(f"Customer: {_REQUEST}")
        run = await sayso.run(agent, _REQUEST, session_id=_SESSION, requested_by="storefront")
        _show_pause(run)
        try:
            await sayso.compact(agent, _SESSION)
        except ApiError as blocked:
            _heading("Compaction is blocked while the calls are open.")
            click.echo("  " + blocked.detail.replace("; ", ";\n  "))
        worker = asyncio.create_task(sayso.work())
        stack.push_async_callback(asyncio.wait, [worker])
        stack.callback(worker.cancel)
        if auto:
            _heading(
                "The agent asks for 4999 cents. Correcting that to 499, and approving the rest."
            )
            refund, close = run.approvals
            await reviewer.edit(refund.id, {"cents": 499}, digest=refund.digest)
            await reviewer.approve(close.id, digest=close.digest)
        else:
            _show_how_to_decide(run, url, admin_key, token)

        run = await sayso.wait(run.id)
        if run.status == "cancelled":
            return False
        event = await asyncio.wrap_future(consumer.verified)
        _heading(f"The webhook consumer got {event['type']}, and verified its signature.")
        for each in event["data"]["decisions"]:
            click.echo(f"  {each['tool']}: {each['status']} by {', '.join(each['decided_by'])}")
        _heading(f"The run is {run.status}.")
        click.echo(f"  Agent: {visible(str(run.output or run.error))}")
        before = await reviewer.get_session(_SESSION)
        after = await sayso.compact(agent, _SESSION)
        _heading(
            "Every call has its output, so compaction is done: "
            f"{before.length} items became {after.length}."
        )
        if not auto:
            _heading(f"The timeline is at {url}/runs/{run.id}. Ctrl-C ends the demo.")
            await asyncio.Future()
        return run.status == "completed"
