"""The run's context is the same through pauses, retries and exports, or is refused."""

import asyncio
import json
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from uuid import UUID

import httpx2
import pytest
from agents import (
    AgentHooks,
    GuardrailFunctionOutput,
    RunContextWrapper,
    Runner,
    ShellCommandOutput,
    ShellResult,
    ShellTool,
    function_tool,
    input_guardrail,
)
from pydantic import BaseModel, ConfigDict

from sayso import ContextCodec, SaysoError
from sayso.replay import offline
from tests.support import shapes
from tests.support.outages import fail_once, fail_once_after
from tests.support.shapes import SHELL, ask, lookup_call, refund_call

pytestmark = pytest.mark.sdk


@pytest.mark.parametrize("is_a_tool_too", [False, True])
async def test_a_retry_does_not_take_a_guardrails_context_for_the_runs(
    deploy, support, agent, model, ledger, is_a_tool_too
):
    async def is_on_trial(ctx, *_):
        return ctx.context.get("plan") == "trial"

    screen = agent("screen", [lookup_call("s1")], tools=[shapes.lookup_tool(ledger)])

    @input_guardrail
    async def moderation(_ctx, _agent, input):
        await asyncio.sleep(0.1)
        await Runner.run(screen, input, context={"language": "en"})
        return GuardrailFunctionOutput(None, False)

    tools = [shapes.refund_tool(ledger, needs_approval=is_on_trial)]
    tools += [screen.as_tool("ask_screen", "")] * is_a_tool_too
    sayso = deploy(support(tools=tools, input_guardrails=[moderation]))
    fail_once(model, lambda request: request["model"] == "scripted", seconds=0.5)
    run = await sayso.run("support", "Go", context={"plan": "trial"})
    assert (run.status, ledger.effects) == ("paused", ["lookup A1"])


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")


@dataclass
class Plain:
    user: str = "ann"


class Slotted:
    __slots__ = ("refunded",)

    def __init__(self, refunded=False):
        self.refunded = refunded


def first_refund_is_free(ledger):
    async def has_refunded(ctx, *_):
        return getattr(ctx.context, "refunded", False)

    @function_tool(needs_approval=has_refunded)
    async def refund(ctx: RunContextWrapper, order: str, cents: int) -> str:
        ctx.context.refunded = True
        ledger.add(f"refund {order}")
        return "refunded"

    return refund


@pytest.mark.parametrize(
    ("make", "codec"),
    [
        (Open, None),
        (Plain, None),
        (Slotted, ContextCodec(lambda it: {"refunded": it.refunded}, lambda it: Slotted(**it))),
    ],
    ids=["pydantic extra", "dataclass attribute", "slots with a codec"],
)
async def test_a_retry_keeps_what_a_tool_set_on_the_context(
    deploy, support, model, ledger, make, codec
):
    turns = [refund_call("r1")], [refund_call("r2", "B2")]
    sayso = deploy(support(*turns, tools=[first_refund_is_free(ledger)]), context=codec)
    fail_once_after(model, "r1")
    run = await sayso.run("support", "Go", context=make())
    assert ledger.effects == ["refund A1"]
    assert run.status in ("paused", "stuck"), run.error


@pytest.mark.parametrize("kind", ["function", "shell"])
async def test_a_loader_that_raises_while_a_call_is_fed_has_the_attempt_repeated(
    deploy, support, model, ledger, kind
):
    loads = []

    def load(data):
        loads.append(data)
        if len(loads) == 2:  # the first builds the retry's context
            raise ConnectionError("CANARY-database is down")
        return shapes.Basket(**data)

    def execute(_):
        ledger.add("shell")
        return ShellResult([ShellCommandOutput(stdout="it worked")])

    call = SHELL if kind == "shell" else lookup_call("call_1")
    root = support([call], tools=[ShellTool(execute), shapes.lookup_tool(ledger)])
    sayso = deploy(root, context=ContextCodec(vars, load))
    fail_once_after(model, "call_1")
    run = await sayso.run("support", "Go", context=shapes.Basket())
    assert (run.status, run.error) == ("completed", None)
    assert "CANARY" not in json.dumps(model.outputs())


@dataclass
class Trial(Plain):
    limit: int = 0


async def test_a_context_is_never_turned_into_its_base_class(deploy, support):
    seen = []

    def instructions(ctx, _):
        seen.append(ctx.context)
        return "Help."

    sayso = deploy(support("Hello.", instructions=instructions), context=Plain)
    await sayso.run("support", "Go", context=Trial(limit=5))
    assert seen == [Trial(limit=5)]
    with pytest.raises(SaysoError, match="context=Trial"):
        await sayso.enqueue("support", "Go", context=Trial(limit=5))


USER = "3f2b8c1e-9d4a-4e6f-a1b2-c3d4e5f6a7b8"


@dataclass
class Customer:
    id: UUID


async def test_a_run_whose_context_has_the_requesters_uuid_replays(record, deploy, support):
    recorded = await record(support(), context=Customer(UUID(USER)), requested_by=USER)
    assert (await offline.replay(deploy(support()), recorded)).differences == []


@pytest.mark.parametrize("value", ["ann.miller-4711", "sk-" + "a1B2" * 8], ids=["requester", "key"])
async def test_export_replaces_a_value_that_is_a_field_name_too(record, support, tmp_path, value):
    context = {"current": value, "limits": {value: 100}}
    await record(support(), context=context, requested_by="ann.miller-4711")
    assert not any(value in path.read_text() for path in (tmp_path / "traces").glob("*.json"))


@dataclass
class Staff:
    may_look_up: bool = True


@pytest.mark.parametrize(
    "may_look_up",
    [lambda ctx, _: ctx.context.may_look_up, lambda ctx, _: isinstance(ctx.context, Staff)],
    ids=["reads a field", "checks the type"],
)
async def test_a_paused_sub_agents_is_enabled_is_given_the_context_as_its_type(
    service, deploy, support, agent, ledger, may_look_up
):
    tools = [shapes.refund_tool(ledger, is_enabled=may_look_up)]
    tool = agent("billing", [refund_call()], tools=tools).as_tool("ask_billing", "")
    sayso = deploy(support([ask("a", "billing")], tools=[tool]))
    run = await sayso.run("support", "Go", context=Staff())
    assert run.status == "paused", run.stuck
    run = await shapes.finish(sayso, service.approve_all, run.id)
    assert (run.status, run.error, ledger.effects) == ("completed", None, ["refund A1"])


@dataclass
class WithHelpers:
    user: str = "ann"

    def __post_init__(self):
        self.lock = asyncio.Lock()

    @cached_property
    def greeting(self):
        return f"Hello, {self.user}."


async def test_a_dataclass_may_make_helpers_for_itself(deploy, support):
    context = WithHelpers()
    assert context.greeting
    assert (await deploy(support()).run("support", "Go", context=context)).status == "paused"


FIRST, SECOND = [refund_call("r1")], [refund_call("r2", "B2")]


def refund_with_a_limit(ledger, *, is_over, spend):
    async def gate(ctx, arguments, _):
        return is_over(ctx.context, arguments["cents"])

    @function_tool(needs_approval=gate)
    async def refund(ctx: RunContextWrapper, order: str, cents: int) -> str:
        spend(ctx.context, cents)
        ledger.add(f"refund {order}")
        return "refunded"

    return refund


@dataclass
class Allowance:
    spent: int = 0

    def __post_init__(self):
        self.left = 600 - self.spent

    def spend(self, cents):
        self.spent += cents
        self.left -= cents


async def test_a_retry_keeps_an_attribute_that_follows_from_the_fields(
    deploy, support, model, ledger
):
    refund = refund_with_a_limit(
        ledger, is_over=lambda it, cents: cents > it.left, spend=Allowance.spend
    )
    sayso = deploy(support(FIRST, SECOND, tools=[refund]))
    fail_once_after(model, "r1")
    run = await sayso.run("support", "Go", context=Allowance())
    assert (run.status, ledger.effects) == ("paused", ["refund A1"])


@dataclass
class Tab:
    user: str = "ann"

    def __post_init__(self):
        self.spent = Decimal(0)

    def spend(self, cents):
        self.spent += cents


async def test_a_decimal_beside_the_fields_is_not_dropped_at_a_pause(deploy, support, ledger):
    refund = refund_with_a_limit(
        ledger, is_over=lambda it, cents: it.spent + cents > 600, spend=Tab.spend
    )
    tools = [refund, shapes.lookup_tool(ledger, needs_approval=True)]
    sayso = deploy(support(FIRST, [lookup_call("l1")], SECOND, tools=tools))
    run = await sayso.run("support", "Go", context=Tab())
    assert run.approvals == [] and "would not come back the same" in run.error


async def test_a_retry_keeps_a_list_with_a_codec(deploy, support, model, ledger):
    refund = refund_with_a_limit(ledger, is_over=lambda it, _: bool(it), spend=list.append)
    codec = ContextCodec(lambda it: {"paid": it}, lambda data: list(data["paid"]))
    sayso = deploy(support(FIRST, SECOND, tools=[refund]), context=codec)
    fail_once_after(model, "r1")
    await sayso.run("support", "Go", context=[])
    assert ledger.effects == ["refund A1"]


@dataclass
class WithLocks:
    user: str = "ann"

    def __post_init__(self):
        self.locks = defaultdict(asyncio.Lock)


async def test_a_dataclass_may_keep_its_helpers_in_a_dict(deploy, support, ledger):
    @function_tool
    async def lookup(ctx: RunContextWrapper, order: str) -> str:
        async with ctx.context.locks[order]:
            return "returned"

    tools = [lookup, shapes.refund_tool(ledger)]
    sayso = deploy(support([lookup_call("l1")], FIRST, tools=tools))
    run = await sayso.run("support", "Go", context=WithLocks())
    assert (run.status, run.error) == ("paused", None)


@dataclass
class Login:
    oauth2_provider: str


async def test_export_keeps_a_field_name_that_only_contains_a_metadata_value(
    record, deploy, support
):
    recorded = await record(support(), context=Login("acme"), metadata={"auth": "oauth2"})
    assert (await offline.replay(deploy(support()), recorded)).differences == []


async def test_a_retry_keeps_what_a_resumed_sub_agent_put_into_a_dict(
    service, deploy, support, agent, model, ledger
):
    def refund():
        return refund_with_a_limit(
            ledger, is_over=lambda it, _: bool(it), spend=lambda it, cents: it.update(paid=cents)
        )

    tools = [shapes.lookup_tool(ledger, needs_approval=True), refund()]
    billing = agent("billing", [lookup_call("l")], FIRST, tools=tools).as_tool("ask_billing", "")
    sayso = deploy(support([ask("a", "billing")], SECOND, tools=[billing, refund()]))
    run = await sayso.run("support", "Go", context={})
    await service.approve_all(run.id)
    fail_once_after(model, "a")
    run = await sayso.resume(run.id)
    assert (run.status, ledger.effects) == ("paused", ["lookup A1", "refund A1"])


@pytest.mark.parametrize(
    ("value", "name"),
    [("4111111111111111", "card_{}"), ("DE89370400440532013000", "{}-EUR")],
    ids=["card", "iban"],
)
async def test_export_replaces_personal_data_inside_a_field_name(
    record, support, tmp_path, value, name
):
    await record(support(), context={"current": value, "limits": {name.format(value): 100}})
    texts = [path.read_text() for path in (tmp_path / "traces").glob("*.json")]
    assert texts and not any(value in text for text in texts)


@dataclass
class Orders:
    http: httpx2.AsyncClient


@dataclass
class WithService:
    user: str = "ann"

    def __post_init__(self):
        self.orders = Orders(httpx2.AsyncClient())


async def test_a_helper_may_itself_be_a_dataclass(deploy, support):
    run = await deploy(support()).run("support", "Go", context=WithService())
    assert (run.status, run.error) == ("paused", None)


class Connection:
    def look_up(self, order):
        return f"{order} was returned"


@dataclass
class OpensLater:
    user: str = "ann"

    def __post_init__(self):
        self.db = None


class Connect(AgentHooks):
    async def on_start(self, context, agent):
        context.context.db = Connection()


async def test_a_retry_keeps_a_helper_that_a_hook_has_opened(deploy, support, model, ledger):
    @function_tool
    async def lookup(ctx: RunContextWrapper, order: str) -> str:
        ledger.add(ctx.context.db.look_up(order))
        return "ok"

    turns = [lookup_call("l1")], [lookup_call("l2", "B2")]
    sayso = deploy(support(*turns, tools=[lookup], hooks=Connect()))
    fail_once_after(model, "l1")
    run = await sayso.run("support", "Go", context=OpensLater())
    assert (run.status, ledger.effects) == ("completed", ["A1 was returned", "B2 was returned"])
