"""`Client`: the HTTP API as methods, for reviewers, admins and web applications."""

import asyncio
import inspect
import json
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from datetime import datetime
from typing import Any, Literal, Self, TypedDict, TypeVar, Unpack, cast

import msgspec
from msgspec import UNSET, UnsetType

from sayso.client.blocking import Blocking, calling_back, iterating, waiting
from sayso.client.session_routes import SessionRoutes
from sayso.client.transport import StreamEnded, Transport, path
from sayso.errors import SaysoError
from sayso.wire.approvals import (
    Answer,
    Approval,
    ApprovalContext,
    ApprovalStatus,
    Approve,
    Edit,
    Reject,
)
from sayso.wire.base import Page
from sayso.wire.erasures import Erasure
from sayso.wire.events import Event
from sayso.wire.holds import Hold, Lift, NewHold
from sayso.wire.keys import Key, KeyChange, KeyRotation, NewKey, Person, Role
from sayso.wire.policy import BudgetsInUse, BudgetUse, Policy, Rule, Rules, Trial, Trials
from sayso.wire.runs import Cancel, Enqueue, Resolve, Run, RunStatus
from sayso.wire.sessions import Session
from sayso.wire.steps import Step
from sayso.wire.streams import DATA_OF, Followed
from sayso.wire.webhooks import (
    Delivery,
    DeliveryStatus,
    Enabling,
    NewWebhook,
    Rotation,
    Webhook,
    WebhookChange,
)

T = TypeVar("T")


class AskOptions(TypedDict, total=False):
    session_id: str | None
    tenant: str | None
    requested_by: str | None
    metadata: dict[str, Any]
    expires_in_seconds: float | None


class EnqueueOptions(AskOptions, total=False):
    agent_version: str | None
    context: Any
    max_turns: int | None
    on_busy: Literal["refuse", "supersede", "queue"]
    start_with: str | None
    stream: bool


class SearchOptions(TypedDict, total=False):
    """`since` and `until` are about when it was made. The others are about its run."""

    tenant: str | None
    requested_by: str | None
    since: datetime | str | None
    until: datetime | str | None
    metadata: Mapping[str, str | float | bool | None] | None


def _search_query(options: SearchOptions) -> dict[str, Any]:
    if unknown := options.keys() - SearchOptions.__annotations__.keys():
        raise TypeError(f"There is no filter {min(unknown)!r}.")
    pairs = [
        f"{key}={value if isinstance(value, str) else json.dumps(value)}"
        for key, value in (options.get("metadata") or {}).items()
    ]
    return {**options, "metadata": pairs or None}


def _listed(names: Sequence[str] | None) -> list[str] | None:
    if isinstance(names, str):
        return [names]
    return None if names is None else list(names)


class Client:
    """The API, less the workers' side. Lists are async iterators that fetch page by page.

    `url` and `key` default to SAYSO_URL and SAYSO_KEY. One request may take `timeout` seconds, and
    one that gets no answer is sent again for `retry_for` seconds. Every error is a `SaysoError`.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 30,
        retry_for: float = 30,
    ) -> None:
        self._transport = Transport(url, key, timeout, retry_for)
        self._send = self._transport.send

    @property
    def sync(self) -> "BlockingClient":
        """The same methods, blocking. They are safe from many threads, and after a fork."""
        return BlockingClient(self)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._transport.close()

    async def _all(self, path: str, type: type[Page[T]], /, **query: Any) -> AsyncIterator[T]:
        while True:
            page = await self._send(
                "GET", path, type, query={"limit": 100, **query}, wait=query.get("wait") or 0
            )
            for item in page.items:
                yield item
            if page.next_cursor is None:
                return
            query["cursor"] = page.next_cursor

    async def ask(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        do: Callable[..., Any],
        key: str | None = None,
        timeout: float | None = None,
        agent: str = "script",
        facts: Callable[[dict[str, Any]], Any] | None = None,
        schema: dict[str, Any] | None = None,
        description: str | None = None,
        **options: Unpack[AskOptions],
    ) -> Any:
        """Wait for a yes, call `do` with the approved arguments, and give its result.

        For one `key`, `do` is called at most once, and asking again gives the recorded result.
        Raises `Refused`, `Pending`, `InDoubt` or `Failed` where there is none. Needs a worker key.
        """
        from sayso.worker import asking

        try:
            given = json.loads(json.dumps(dict(arguments), allow_nan=False))
        except (TypeError, ValueError) as error:
            raise SaysoError(f"The arguments must be JSON values: {error}.") from None
        if not callable(do):
            raise SaysoError("do= takes the function itself, which is called after the approval.")
        try:
            with suppress(ValueError):  # some built-in functions have no signature
                inspect.signature(do).bind(**given)
        except TypeError as error:
            raise SaysoError(f"do= cannot take these arguments: {error}.") from None
        question = asking.Question(
            tool=tool,
            arguments=given,
            do=do,
            agent=agent,
            key=key,
            timeout=timeout,
            facts=facts,
            schema=schema or asking.schema_like(given),
            description=description,
            options=dict(options),
        )
        _, result = await asking.ask(self._transport, question)
        return result

    def list_approvals(
        self,
        *,
        status: ApprovalStatus | None = None,
        run_id: str | None = None,
        agent: str | None = None,
        tool: str | None = None,
        run_agent: str | None = None,
        needs_me: bool = False,
        session_id: str | None = None,
        **search: Unpack[SearchOptions],
    ) -> AsyncIterator[Approval]:
        return self._all(
            path("approvals"),
            Page[Approval],
            status=status,
            run_id=run_id,
            agent=agent,
            tool=tool,
            run_agent=run_agent,
            needs_me=needs_me or None,
            session_id=session_id,
            **_search_query(search),
        )

    async def get_approval(self, approval_id: str) -> Approval:
        return await self._send("GET", path("approvals", approval_id), Approval)

    async def get_approval_context(self, approval_id: str) -> ApprovalContext:
        return await self._send("GET", path("approvals", approval_id, "context"), ApprovalContext)

    async def approve(
        self,
        approval_id: str,
        *,
        comment: str | None = None,
        digest: str | None = None,
        always: bool = False,
        on_behalf_of: str | None = None,
    ) -> Approval:
        vote = Approve(comment=comment, digest=digest, always=always, on_behalf_of=on_behalf_of)
        return await self._send(
            "POST", path("approvals", approval_id, "approve"), Approval, vote, repeats_safely=True
        )

    async def reject(
        self,
        approval_id: str,
        *,
        message: str | None = None,
        comment: str | None = None,
        digest: str | None = None,
        always: bool = False,
        on_behalf_of: str | None = None,
    ) -> Approval:
        vote = Reject(
            comment=comment,
            digest=digest,
            always=always,
            message=message,
            on_behalf_of=on_behalf_of,
        )
        return await self._send(
            "POST", path("approvals", approval_id, "reject"), Approval, vote, repeats_safely=True
        )

    async def edit(
        self,
        approval_id: str,
        arguments: dict[str, Any],
        *,
        digest: str,
        comment: str | None = None,
    ) -> Approval:
        """Change these arguments, and vote for the result.

        `digest` is that of the call you read.
        """
        body = Edit(arguments=arguments, digest=digest, comment=comment)
        return await self._send("POST", path("approvals", approval_id, "edit"), Approval, body)

    async def answer(
        self,
        approval_id: str,
        output: Any,
        *,
        digest: str | None = None,
        comment: str | None = None,
    ) -> Approval:
        """Give the result in place of the tool, which does not run."""
        body = Answer(output=output, digest=digest, comment=comment)
        return await self._send("POST", path("approvals", approval_id, "answer"), Approval, body)

    def list_runs(
        self,
        *,
        status: RunStatus | None = None,
        needs_admin: bool = False,
        agent: str | None = None,
        session_id: str | None = None,
        **search: Unpack[SearchOptions],
    ) -> AsyncIterator[Run]:
        return self._all(
            path("runs"),
            Page[Run],
            needs_admin=needs_admin or None,
            status=status,
            agent=agent,
            session_id=session_id,
            **_search_query(search),
        )

    async def get_run(self, run_id: str, *, wait: float = 0) -> Run:
        """With `wait`, give the run up to that many seconds (60 at most) to end or get stuck."""
        return await self._send("GET", path("runs", run_id), Run, query={"wait": wait}, wait=wait)

    async def enqueue(
        self, agent: str, input: str | list[dict[str, Any]], **options: Unpack[EnqueueOptions]
    ) -> Run:
        """Start a run that any worker of this agent may take.

        `context` is a dict of JSON values.
        """
        body = Enqueue(agent=agent, input=input, **options)
        return await self._send("POST", path("runs", "enqueue"), Run, body)

    async def follow(self, run_id: str, *, after: str | None = None) -> AsyncIterator[Followed]:
        """A run's events from its start, or after the one with that id, until it has ended."""
        with suppress(StreamEnded):
            while True:
                async with aclosing(
                    self._transport.events(path("runs", run_id, "stream"), after)
                ) as events:
                    async for each in events:
                        if each.event in DATA_OF:
                            data = msgspec.convert(json.loads(each.data), DATA_OF[each.event])
                            event = Followed(each.id, cast(Any, each.event), cast(Any, data))
                            after = event.id
                            yield event
                            if event.is_last:
                                return
                await asyncio.sleep(0.2)

    def list_steps(self, run_id: str) -> AsyncIterator[Step]:
        return self._all(path("runs", run_id, "steps"), Page[Step])

    async def cancel(self, run_id: str, *, reason: str | None = None) -> Run:
        return await self._send(
            "POST", path("runs", run_id, "cancel"), Run, Cancel(reason), repeats_safely=True
        )

    async def resolve(
        self,
        run_id: str,
        action: Literal["retry", "done", "skip", "review"],
        *,
        step_id: str | None = None,
        output: Any = None,
        as_of: datetime | None = None,
        replace: bool = False,
    ) -> Run:
        answer = Resolve(
            action=action, step_id=step_id, output=output, as_of=as_of, replace=replace
        )
        return await self._send("POST", path("runs", run_id, "resolve"), Run, answer)

    async def erase_run(self, run_id: str) -> Run:
        return await self._send("DELETE", path("runs", run_id), Run, repeats_safely=True)

    async def erase_customer(
        self,
        *,
        requested_by: str | None = None,
        metadata: str | None = None,
        tenant: str | None = None,
        dry_run: bool = False,
    ) -> Erasure:
        """`metadata` is KEY=VALUE. `tenant` narrows either of the others, or stands alone."""
        body = {
            "requested_by": requested_by,
            "metadata": metadata,
            "tenant": tenant,
            "dry_run": dry_run,
        }
        total = Erasure(is_finished=False)
        while not total.is_finished:
            part = await self._send("POST", path("erasures"), Erasure, body, repeats_safely=True)
            part.runs += total.runs
            part.others_runs += total.others_runs
            part.sessions += total.sessions
            part.events_not_cleared += total.events_not_cleared
            total = part
        return total

    async def erase_session(self, session_id: str, *, tenant: str | None = None) -> Session:
        return await SessionRoutes(self._transport, session_id, tenant).send("DELETE", "", Session)

    def list_sessions(self, *, tenant: str | None = None) -> AsyncIterator[Session]:
        return self._all(path("sessions"), Page[Session], tenant=tenant)

    async def get_session(self, session_id: str, *, tenant: str | None = None) -> Session:
        return await SessionRoutes(self._transport, session_id, tenant).send("GET", "", Session)

    async def repair_session(self, session_id: str, *, tenant: str | None = None) -> Session:
        routes = SessionRoutes(self._transport, session_id, tenant)
        return await routes.send("POST", "/repair", Session)

    def list_events(
        self,
        *,
        run_id: str | None = None,
        type: str | None = None,
        actor: str | None = None,
        tenant: str | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        follow: bool = False,
    ) -> AsyncIterator[Event]:
        """With `follow`, the iterator never ends: it waits for new events."""
        filters = {"run_id": run_id, "type": type, "actor": actor, "since": since, "until": until}
        return self._all(
            path("events"), Page[Event], **filters, tenant=tenant, wait=30 if follow else None
        )

    async def place_hold(
        self,
        reason: str,
        *,
        tool: str | None = None,
        agent: str | None = None,
        tenant: str | None = None,
    ) -> Hold:
        """With no `tool`, `agent` or `tenant`, it stops every call."""
        return await self._send("POST", path("holds"), Hold, NewHold(reason, tool, agent, tenant))

    def list_holds(self, *, all: bool = False) -> AsyncIterator[Hold]:
        return self._all(path("holds"), Page[Hold], all=all or None)

    async def get_hold(self, hold_id: str) -> Hold:
        return await self._send("GET", path("holds", hold_id), Hold)

    async def lift_hold(
        self, hold_id: str, *, comment: str | None = None, nothing_lost: bool | None = None
    ) -> Hold:
        body = Lift(comment=comment, nothing_lost=nothing_lost)
        return await self._send(
            "POST", path("holds", hold_id, "lift"), Hold, body, repeats_safely=True
        )

    async def list_budgets(self, *, tenant: str | None = None) -> list[BudgetUse]:
        return (
            await self._send("GET", path("budgets"), BudgetsInUse, query={"tenant": tenant})
        ).items

    async def get_policy(self, version: int | None = None) -> Policy:
        return await self._send("GET", path("policy"), Policy, query={"version": version})

    async def put_policy(self, rules: Sequence[Rule], *, based_on: int | None = None) -> Policy:
        """With `based_on`, it is refused if another version is in force by now."""
        return await self._send("PUT", path("policy"), Policy, Rules(list(rules), based_on))

    async def test_policy(self, rules: Sequence[Rule], *, limit: int = 1000) -> list[Trial]:
        return (await self.rehearse_policy(rules, limit=limit)).items

    async def rehearse_policy(
        self,
        rules: Sequence[Rule],
        *,
        limit: int | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        sum: str | None = None,
    ) -> Trials:
        """As `test_policy`, with totals for each outcome. `sum` is CEL for an amount to add up."""
        query = {"limit": limit, "since": since, "until": until, "sum": sum}
        return await self._send(
            "POST", path("policy", "test"), Trials, Rules(list(rules)), query=query, wait=300
        )

    async def create_webhook(
        self,
        url: str,
        *,
        events: Sequence[str] | None = None,
        agents: Sequence[str] | None = None,
        tenants: Sequence[str] | None = None,
    ) -> Webhook:
        new = NewWebhook(url, _listed(events), _listed(agents), _listed(tenants))
        return await self._send("POST", path("webhooks"), Webhook, new)

    def list_webhooks(self) -> AsyncIterator[Webhook]:
        return self._all(path("webhooks"), Page[Webhook])

    async def delete_webhook(self, webhook_id: str) -> Webhook:
        return await self._send("DELETE", path("webhooks", webhook_id), Webhook)

    async def update_webhook(
        self,
        webhook_id: str,
        *,
        url: str | UnsetType = UNSET,
        events: list[str] | UnsetType = UNSET,
        agents: list[str] | UnsetType | None = UNSET,
        tenants: list[str] | UnsetType | None = UNSET,
    ) -> Webhook:
        """What is left out stays as it is. `None` takes a limit away."""
        body = WebhookChange(url=url, events=events, agents=agents, tenants=tenants)
        return await self._send("PATCH", path("webhooks", webhook_id), Webhook, body)

    async def rotate_webhook(self, webhook_id: str, *, overlap_seconds: float = 86400) -> Webhook:
        return await self._send(
            "POST", path("webhooks", webhook_id, "rotate"), Webhook, Rotation(overlap_seconds)
        )

    async def enable_webhook(self, webhook_id: str, *, resend_failed: bool = False) -> Webhook:
        return await self._send(
            "POST", path("webhooks", webhook_id, "enable"), Webhook, Enabling(resend_failed)
        )

    async def test_webhook(self, webhook_id: str) -> Delivery:
        return await self._send("POST", path("webhooks", webhook_id, "test"), Delivery)

    def list_deliveries(
        self, webhook_id: str, *, status: DeliveryStatus | None = None
    ) -> AsyncIterator[Delivery]:
        return self._all(path("webhooks", webhook_id, "deliveries"), Page[Delivery], status=status)

    async def get_delivery(self, webhook_id: str, event_id: str) -> Delivery:
        return await self._send(
            "GET", path("webhooks", webhook_id, "deliveries", event_id), Delivery
        )

    async def resend_delivery(self, webhook_id: str, event_id: str) -> Delivery:
        return await self._send(
            "POST", path("webhooks", webhook_id, "deliveries", event_id, "resend"), Delivery
        )

    async def create_key(
        self,
        name: str,
        role: Role,
        *,
        groups: Sequence[str] = (),
        agents: Sequence[str] | None = None,
        tenants: Sequence[str] | None = None,
    ) -> Key:
        new = NewKey(name, role, _listed(groups) or [], _listed(agents), _listed(tenants))
        return await self._send("POST", path("keys"), Key, new)

    async def update_key(
        self,
        name: str,
        *,
        groups: list[str] | UnsetType = UNSET,
        agents: list[str] | UnsetType | None = UNSET,
        tenants: list[str] | UnsetType | None = UNSET,
    ) -> Key:
        """What is left out stays as it is. `None` takes a limit away."""
        body = KeyChange(groups=groups, agents=agents, tenants=tenants)
        return await self._send("PATCH", path("keys", name), Key, body, repeats_safely=True)

    def list_keys(self) -> AsyncIterator[Key]:
        return self._all(path("keys"), Page[Key])

    async def rotate_key(self, name: str, *, overlap_seconds: float = 0) -> Key:
        return await self._send(
            "POST", path("keys", name, "rotate"), Key, KeyRotation(overlap_seconds)
        )

    async def revoke_key(self, name: str) -> Key:
        return await self._send("DELETE", path("keys", name), Key, repeats_safely=True)

    def list_people(self) -> AsyncIterator[Person]:
        return self._all(path("people"), Page[Person])

    async def disable_person(self, name: str) -> Person:
        return await self._send(
            "POST", path("people", name, "disable"), Person, repeats_safely=True
        )

    async def enable_person(self, name: str) -> Person:
        return await self._send("POST", path("people", name, "enable"), Person, repeats_safely=True)


class BlockingClient(Blocking):
    """`Client.sync`. Async iterators become plain ones."""

    close = waiting(Client.close)
    ask = calling_back(Client.ask, "do", "facts")
    list_approvals = iterating(Client.list_approvals)
    get_approval = waiting(Client.get_approval)
    get_approval_context = waiting(Client.get_approval_context)
    approve = waiting(Client.approve)
    reject = waiting(Client.reject)
    edit = waiting(Client.edit)
    answer = waiting(Client.answer)
    list_runs = iterating(Client.list_runs)
    get_run = waiting(Client.get_run)
    enqueue = waiting(Client.enqueue)
    follow = iterating(Client.follow)
    list_steps = iterating(Client.list_steps)
    cancel = waiting(Client.cancel)
    resolve = waiting(Client.resolve)
    erase_run = waiting(Client.erase_run)
    erase_customer = waiting(Client.erase_customer)
    erase_session = waiting(Client.erase_session)
    list_sessions = iterating(Client.list_sessions)
    get_session = waiting(Client.get_session)
    repair_session = waiting(Client.repair_session)
    list_events = iterating(Client.list_events)
    place_hold = waiting(Client.place_hold)
    list_holds = iterating(Client.list_holds)
    get_hold = waiting(Client.get_hold)
    lift_hold = waiting(Client.lift_hold)
    list_budgets = waiting(Client.list_budgets)
    get_policy = waiting(Client.get_policy)
    put_policy = waiting(Client.put_policy)
    test_policy = waiting(Client.test_policy)
    rehearse_policy = waiting(Client.rehearse_policy)
    create_webhook = waiting(Client.create_webhook)
    list_webhooks = iterating(Client.list_webhooks)
    delete_webhook = waiting(Client.delete_webhook)
    update_webhook = waiting(Client.update_webhook)
    rotate_webhook = waiting(Client.rotate_webhook)
    enable_webhook = waiting(Client.enable_webhook)
    test_webhook = waiting(Client.test_webhook)
    list_deliveries = iterating(Client.list_deliveries)
    get_delivery = waiting(Client.get_delivery)
    resend_delivery = waiting(Client.resend_delivery)
    create_key = waiting(Client.create_key)
    update_key = waiting(Client.update_key)
    list_keys = iterating(Client.list_keys)
    rotate_key = waiting(Client.rotate_key)
    revoke_key = waiting(Client.revoke_key)
    list_people = iterating(Client.list_people)
    disable_person = waiting(Client.disable_person)
    enable_person = waiting(Client.enable_person)
