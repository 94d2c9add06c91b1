"""A conversation that lasts keeps working, and never forgets a payment."""

import asyncio
import json
import random

import pytest
from agents import (
    Agent,
    OpenAIChatCompletionsModel,
    OpenAIResponsesCompactionSession,
    RunConfig,
    Runner,
    function_tool,
)

from sayso import Compaction, Sayso, SaysoError, SessionBusy
from tests.support import shapes
from tests.support.model import Model, Shop, model_at, unpaired
from tests.support.server import eventually
from tests.support.shapes import refund_call

pytestmark = pytest.mark.sdk
SESSION = "/v1/sessions/s"
HELD = {"tool_use_behavior": "stop_on_first_tool", "output_guardrails": [shapes.verdict(False)]}


@pytest.fixture
def model(ledger):
    with Shop(ledger) as model:
        yield model


def said(text, role="user"):
    return {"role": role, "content": text}


async def turn(service, sayso, text, **options):
    run = await sayso.run("support", text, session_id="s", **options)
    return await shapes.finish(sayso, service.approve_all, run.id)


@pytest.mark.parametrize(
    ("answer", "truth"),
    [(None, "Outcome unknown"), ({"action": "done", "output": "SECRET"}, "This call ran.")],
)
async def test_a_held_refund_that_timed_out_is_in_history_after_a_cancel(
    service, deploy, support, answer, truth
):
    @function_tool(needs_approval=True)
    async def refund(order: str, cents: int) -> str:
        raise TimeoutError

    run = await turn(service, deploy(support(tools=[refund], **HELD)), "Refund A1")
    if answer:
        await service.admin.post(f"/v1/runs/{run.id}/resolve", answer)
    await service.reviewer.post(f"/v1/runs/{run.id}/cancel")
    history = await service.history()
    assert "A1" in history[-2]["arguments"] and truth in history[-1]["output"]
    assert unpaired(history) is None and "SECRET" not in json.dumps(history)


async def test_a_superseded_sub_agent_leaves_word_of_what_it_paid_and_what_not(
    service, deploy, ledger
):
    with Model(ledger) as scripted:
        calls = [refund_call()], [refund_call("call_2", "A2")]
        tools = [shapes.refund_tool(ledger)]
        billing = Agent("billing", model=scripted.scripted(*calls, name="billing"), tools=tools)
        outer = scripted.scripted([shapes.ask("outer_1", "billing")])
        sayso = deploy(Agent("support", model=outer, tools=[billing.as_tool("ask_billing", "Go.")]))
        run = await sayso.run("support", "Go", session_id="s")
        await service.approve_all(run.id)
        await sayso.resume(run.id)
        scripted.scripts["scripted"] = ["Very well."]
        await sayso.run("support", "Stop", session_id="s", on_busy="supersede")
        *_, first, second = scripted.outputs()[0].splitlines()
    assert '"A1"' in first and "This call ran." in first
    assert '"A2"' in second and "was not run" in second


def without_cards(data):
    return data.model_data


async def test_compaction_is_refused_where_it_would_leak_or_break_the_session(
    deploy, support, model
):
    client = support().model._client
    chat = Agent("chat", model=OpenAIChatCompletionsModel("m", client))
    elsewhere = Agent("other", model=model_at(f"{model.url}/other", "m"))
    for agent, config, cause in (
        (support(), RunConfig(call_model_input_filter=without_cards), "input_filter"),
        (support(), RunConfig(session_input_callback=lambda old, new: new), "input_callback"),
        (chat, None, "'chat' cannot read"),
        (support(handoffs=[chat]), None, "'chat' cannot read"),
        (support(handoffs=[elsewhere]), None, "different providers"),
    ):
        with pytest.raises(SaysoError, match=cause):
            deploy(agent, run_config=config, compaction=Compaction())
        deploy(agent, run_config=config, compaction=Compaction(function=asyncio.sleep))
    deploy(support(tools=[chat.as_tool("ask", "Go.")]), compaction=Compaction())


async def test_a_filter_that_only_a_run_reveals_keeps_the_history_from_being_sent(
    service, deploy, support, model
):
    config = RunConfig(call_model_input_filter=without_cards)
    sayso = deploy(support(), run_config=lambda _: config, compaction=Compaction(trigger=1))
    await turn(service, sayso, "My card is 4242.")
    await sayso.close()
    assert "input_filter" in (await service.worker.get(SESSION))["compaction"]["last_error"]
    with pytest.raises(SaysoError, match="input_filter"):
        await sayso.compact("support", "s")
    assert model.compactions == []


@pytest.mark.parametrize(
    "summary",
    [[{}], [said(" ")], [said([{"text": ""}])], [said("Hi"), {"type": "compaction"}]],
)
async def test_a_summary_that_says_nothing_replaces_nothing(service, summary):
    await service.worker.post(f"{SESSION}/items", {"items": [said("Hi")]})
    await service.worker.post(f"{SESSION}/compaction", {"version": 1, "items": summary}, expect=400)
    assert await service.history() == [said("Hi")]


async def test_a_summary_of_the_start_waits_for_the_run_and_keeps_newer_items(
    service, deploy, support
):
    sayso = deploy(support())
    await turn(service, sayso, "Hello")
    version = (await service.worker.get(SESSION))["version"]
    run = await sayso.run("support", "Refund A1", session_id="s")
    before = await service.history()
    summary = {"version": version, "items": [said("Greetings.", "assistant")], "total_tokens": 7}
    await service.worker.post(f"{SESSION}/compaction", {**summary, "through": 5}, expect=400)
    await service.worker.post(f"{SESSION}/compaction", {**summary, "through": 2}, expect=202)
    assert await service.history() == before
    await shapes.finish(sayso, service.approve_all, run.id)
    history = await service.history()
    assert history[:-2] == [*summary["items"], *before[2:]] and unpaired(history) is None
    (session,) = (await service.reviewer.get("/v1/sessions"))["items"]
    assert (session["length"], session["compaction"]["total_tokens"]) == (len(history), 7)
    await service.worker.post(f"{SESSION}/compaction", {**summary, "through": 2}, expect=409)
    limited = await service.key("limited", "reviewer", agents=["other"])
    assert (await limited.get("/v1/sessions"))["items"] == []


async def test_a_busy_chat_pays_only_for_summaries_that_it_applies(service, deploy, support, model):
    model.summary_seconds = 0.15
    workers = [deploy(support(), compaction=Compaction()) for _ in range(2)]
    for number in range(40):
        await workers[number % 2].run("support", f"Hello {number}", session_id="s")
    for worker in workers:
        await worker.close()
    applied = await service.sql("SELECT FROM events WHERE type = 'session.compacted'")
    assert 1 <= len(model.compactions) == len(applied) <= 4


async def test_a_summary_that_hangs_holds_up_no_run_and_then_backs_off(service, deploy, support):
    asked, may_fail = [], asyncio.Event()

    async def hang(items):
        asked.append(items)
        await may_fail.wait()
        raise RuntimeError("No such endpoint.")

    sayso = deploy(support(), compaction=Compaction(trigger=1, function=hang))
    async with shapes.working(sayso, concurrency=1):
        for session_id in ("s", "other"):
            run = await sayso.enqueue("support", "Hello", session_id=session_id)
            assert (await sayso.wait(run.id)).status == "completed"
        await eventually(lambda: len(asked) == 2)
        may_fail.set()
    await turn(service, sayso, "Hello again")
    await sayso.close()
    assert len(asked) == 2 and len(await service.history()) == 4
    assert "No such endpoint." in await service.cli("sessions", "list")
    assert "session.compaction_failed" in [each["type"] for each in await service.events()]
    await service.http.post(f"{service.url}/signin", data={"key": service.reviewer.key})
    assert "No such endpoint." in (await service.http.get(f"{service.url}/runs/{run.id}")).text


async def test_a_summary_has_a_timeout(service, deploy, support):
    never = Compaction(trigger=1, timeout_seconds=0.05, function=lambda _: asyncio.Event().wait())
    sayso = deploy(support(), compaction=never)
    await turn(service, sayso, "Hello")
    await sayso.close()
    assert "No summary came" in (await service.worker.get(SESSION))["compaction"]["last_error"]


async def test_a_script_that_makes_one_turn_and_ends_still_compacts(service, support):
    def script():
        sayso = Sayso(service.url, service.worker.key)
        sayso.register(support(), compaction=Compaction(trigger=1))
        asyncio.run(sayso.run("support", "Hello", session_id="s"))

    await asyncio.to_thread(script)
    assert (await service.history())[-1]["type"] == "compaction"


async def test_one_message_that_is_too_long_fails_only_its_turn(service, deploy, support, model):
    model.window = 500
    sayso = deploy(support())
    failed = await turn(service, sayso, "word " * 1000)
    assert failed.status == "failed" and "too long for the model" in failed.error
    assert await service.history() == []
    assert (await turn(service, sayso, "Hello")).status == "completed"


@pytest.mark.parametrize("is_registered", [True, False])
async def test_a_refund_whose_output_overflows_the_window_leaves_a_remedy_that_works(
    service, deploy, support, model, ledger, is_registered
):
    @function_tool(needs_approval=True)
    async def refund(order: str, cents: int) -> str:
        ledger.add("refund")
        return "paid " * 2000

    model.window = 1000
    sayso = deploy(support(tools=[refund]), compaction=Compaction() if is_registered else None)
    await turn(service, sayso, "Hello")
    run = await turn(service, sayso, "Refund A1")
    assert run.status == "stuck" and "Cancel the run" in run.stuck.detail
    await service.reviewer.post(f"/v1/runs/{run.id}/cancel")
    assert (await turn(service, sayso, "And now?")).status == "failed"
    if not is_registered:
        await sayso.compact("support", "s")
    assert ((await turn(service, sayso, "Now?")).status, ledger.effects) == (
        "completed",
        ["refund"],
    )
    assert "paid paid" in json.dumps(model.compactions[-1])


async def test_a_session_outlives_the_window_many_times(service, deploy, support, model):
    model.window = 1000
    sayso = deploy(support(), compaction=Compaction(trigger=1000, max_tokens=600))
    for _ in range(20):
        assert (await turn(service, sayso, "word " * 150)).status == "completed"
        await sayso.close()
    assert len(model.compactions) >= 5


async def test_older_user_messages_go_into_the_summary_and_the_newest_stay(
    service, deploy, support, model
):
    said = [{"role": "user", "content": f"Message {n}."} for n in range(60)]
    sayso = deploy(support(), compaction=Compaction(trigger=1))
    await sayso.session("s").add_items(said[:-1])
    await turn(service, sayso, said[-1]["content"])
    await sayso.close()
    *kept, summary = await service.history()
    assert (kept, summary["type"]) == (said[10:], "compaction")
    folded = [item["output"] for item in model.compactions[-1]["input"] if "output" in item]
    assert folded == [each["content"] for each in said[:10]]


async def test_a_callback_that_redacts_an_output_stores_each_item_once(service, deploy, support):
    def redact(history, new):
        return [{**item, "output": "x"} if "output" in item else item for item in history] + new

    sayso = deploy(support(), run_config=RunConfig(session_input_callback=redact))
    for text in ("Refund A1", "Hello", "Refund B2"):
        assert (await turn(service, sayso, text)).status == "completed"
    outputs = [item["output"] for item in await service.history() if "output" in item]
    assert outputs == ["refunded A1", "refunded B2"]


async def test_a_pause_under_the_sdks_compaction_wrapper_gets_the_true_reason(deploy, support):
    agent = support()
    sayso = deploy(agent)
    options = {"client": agent.model._client, "should_trigger_compaction": lambda _: False}
    wrapper = OpenAIResponsesCompactionSession("s", sayso.session("s"), **options)
    result = await Runner.run(agent, "Refund A1", session=wrapper)
    with pytest.raises(SaysoError, match=r"CompactionSession around sayso\.session"):
        await sayso.submit(result)
    with pytest.raises(SessionBusy):
        await Runner.run(agent, "Hello", session=wrapper)


@pytest.mark.parametrize("pops", [2, 3])
async def test_an_undo_that_cuts_into_a_refund_leaves_it_in_history(
    service, deploy, support, model, pops
):
    sayso = deploy(support())
    await turn(service, sayso, "Refund A1")
    for _ in range(pops):
        await sayso.session("s").pop_item()
    assert (await turn(service, sayso, "Hello")).status == "completed"
    assert model.outputs() == ["refunded A1"]
    await sayso.session("s").clear_session()
    types = [each["type"] for each in await service.events() if each["type"].startswith("session")]
    assert types == ["session.popped"] * pops + ["session.cleared"]


@pytest.mark.parametrize("seed", range(4))
async def test_in_any_order_of_events_history_is_whole_and_has_every_payment(
    service, deploy, support, model, ledger, seed
):
    chance = random.Random(seed)
    chance_in_the_background = random.Random(seed)
    summarised = []

    @function_tool(needs_approval=True)
    async def refund(order: str, cents: int) -> str:
        ledger.add(order)
        if chance.random() < 0.3:
            raise TimeoutError  # to the run, the same as a crash inside the call
        return "paid"

    async def summarise(items):
        assert unpaired(items) is None
        await asyncio.sleep(chance_in_the_background.choice([0, 0.1]))
        # After a failure the session backs off for longer than this test lasts.
        if summarised and chance_in_the_background.random() < 0.2:
            raise RuntimeError("The summariser is away.")
        summarised.extend(items)
        return [said("So far, so good.", "assistant")]

    agent = support(tools=[refund], **(HELD if seed % 2 else {}))
    sayso = deploy(agent, compaction=Compaction(trigger=4, function=summarise))
    run = None
    for number in range(30):
        before = await service.history()
        was_open = run is not None and run.ended_at is None
        streamed = chance.random() < 0.5
        action = chance.choice(
            ["resume", "resume", "cancel", "new"] if was_open else ["new", "pop"]
        )
        if action == "cancel" or (was_open and run.status == "stuck"):
            run = await sayso._driver.client.cancel(run.id)
        elif action == "resume":
            model.failures = chance.choice([[], [500]])
            run = await shapes.finish(sayso, service.approve_all, run.id, streamed)
        elif action == "pop":
            if before and before[-1].get("role"):
                await sayso.session("s").pop_item()
        else:
            text = chance.choice([f"Refund N{number}"] * 2 + ["Hello"])
            options = {"session_id": "s", "on_busy": "supersede", "context": None}
            run = await shapes.start(sayso, agent, streamed, text, **options)
            assert run.status in ("paused", "completed"), run.error
        history = await service.history()
        if run and run.ended_at is None:
            assert not (was_open and action == "resume") or history[: len(before)] == before
        else:
            assert unpaired(history) is None
            answered = {each.get("call_id") for each in [*history, *summarised] if "output" in each}
            assert {f"call_{order}" for order in ledger.effects} <= answered
    await sayso.close()
    assert ledger.effects and summarised


async def test_an_undo_does_not_take_the_summary_with_it(service, deploy, support):
    sayso = deploy(support())
    await turn(service, sayso, "Refund A1")
    await sayso.compact("support", "s")
    before = await service.history()
    with pytest.raises(SaysoError, match="is a summary"):
        await sayso.session("s").pop_item()
    assert await service.history() == before


async def test_a_summary_is_sent_the_items_as_the_agent_sends_them(service, deploy, support, model):
    sayso = deploy(support())
    foreign = said("Hello.", "assistant") | {"id": "__fake_id__", "provider_data": {"model": "x"}}
    await sayso.session("s").add_items([said("Hi"), foreign])
    await turn(service, sayso, "Go on")
    await sayso.compact("support", "s")
    assert model.compactions[-1]["input"][:2] == model.requests[-1]["input"][:2]


async def test_a_history_that_is_cleared_during_its_summary_shows_no_failure(
    service, deploy, support
):
    async def summarise(_):
        await sayso.session("s").clear_session()
        return [said("So far.")]

    sayso = deploy(support(), compaction=Compaction(trigger=1, function=summarise))
    await turn(service, sayso, "Hi")
    await sayso.close()
    session = await service.worker.get(SESSION)
    assert (session["length"], session["compaction"]["last_error"]) == (0, None)


async def test_a_queued_turn_keeps_a_call_whose_id_the_turn_before_has_used(
    service, deploy, support, model
):
    @function_tool(needs_approval=True)
    def refund(order: str, cents: int) -> str:
        if order == "B2":
            raise TimeoutError
        return "Paid."

    model._turn = lambda _, items: [refund_call("call_0", items[-1]["content"])]
    sayso = deploy(support(tools=[refund], **HELD))
    first = await sayso.run("support", "A1", session_id="s")
    second = await sayso.enqueue("support", "B2", session_id="s", on_busy="queue")
    for run in (first, second):
        await shapes.finish(sayso, service.approve_all, run.id)
    await service.worker.post(f"/v1/runs/{second.id}/cancel")
    *_, call, output = await service.history()
    assert "B2" in call["arguments"] and "Outcome unknown" in output["output"]
