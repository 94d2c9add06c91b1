"""`submit` drops nothing silently."""

import asyncio

import pytest
from agents import ModelSettings, MultiProvider, RunConfig, RunHooks, Runner
from agents.run import AgentRunner
from openai import AsyncOpenAI

from sayso import SaysoError
from tests.support import shapes

pytestmark = pytest.mark.sdk
NO_STORE = ModelSettings(store=False)


async def plain(agent, **options):
    return await Runner.run(agent, "Go", **options)


async def blocking(agent, **options):
    return await asyncio.to_thread(Runner.run_sync, starting_agent=agent, input="Go", **options)


async def streamed(agent, **options):
    result = Runner.run_streamed(agent, "Go", **options)
    async for _ in result.stream_events():
        pass
    return result


@pytest.mark.parametrize("start", [plain, blocking, streamed])
@pytest.mark.parametrize(
    ("config", "named"),
    [
        (RunConfig(output_guardrails=[shapes.verdict(True)]), "output_guardrails"),
        (RunConfig(model_settings=NO_STORE), "store=False"),
        ({"model_settings": {"extra_body": {"store": False}}}, "store=False"),
    ],
)
async def test_a_lost_safeguard_is_refused_by_name(service, deploy, support, start, config, named):
    agent = support()
    sayso = deploy(agent)
    with pytest.raises(SaysoError, match=named):
        await sayso.submit(await start(agent, run_config=config))
    assert await service.sql("SELECT FROM runs") == []


async def test_registered_safeguards_apply_after_the_pause(service, deploy, support, model):
    agent = support()
    config = RunConfig(output_guardrails=[shapes.verdict(True)], model_settings=NO_STORE)
    sayso = deploy(agent, run_config=config)
    run = await sayso.submit(await plain(agent, run_config=config), run_config=config)
    run = await shapes.finish(sayso, service.approve_all, run.id)
    assert "OutputGuardrailTripwire" in run.error and model.requests[-1]["store"] is False


def without_cards(data):
    return data.model_data


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"run_config": RunConfig(call_model_input_filter=without_cards)}, "input_filter"),
        ({"run_config": RunConfig(model_settings=ModelSettings(top_p=0.1))}, "model_settings"),
        ({"run_config": RunConfig(trace_include_sensitive_data=False)}, "sensitive_data"),
        ({"run_config": RunConfig(tracing_disabled=True)}, "tracing_disabled"),
        ({"hooks": RunHooks()}, "hooks"),
        ({"error_handlers": {"max_turns": print}}, "max_turns"),
    ],
)
async def test_any_other_loss_is_refused_until_it_is_registered(deploy, support, options, named):
    agent = support()
    result = await plain(agent, **options)
    with pytest.raises(SaysoError, match=named):
        await deploy(agent).submit(result)
    assert (await deploy(agent, **options).submit(result)).status == "paused"


async def test_a_difference_that_changes_nothing_is_accepted(deploy, support):
    agent = support(model_settings=NO_STORE)
    sayso = deploy(agent)
    config = RunConfig(group_id="g", workflow_name="shop", model_settings=NO_STORE)
    assert (await sayso.submit(await plain(agent, run_config=config))).status == "paused"


async def test_a_configured_provider_must_be_registered(deploy, support, model):
    def config(region="eu"):
        client = AsyncOpenAI(base_url=model.url, api_key="k", default_headers={"route": region})
        return RunConfig(model_provider=MultiProvider(openai_client=client))

    agent = support().clone(model="scripted")
    sayso = deploy(agent)
    result = await plain(agent, run_config=config())
    with pytest.raises(SaysoError, match="model_provider"):
        await sayso.submit(result)
    with pytest.raises(SaysoError, match="model_provider"):
        await deploy(agent, run_config=config("us")).submit(result)
    assert (await deploy(agent, run_config=config()).submit(result)).status == "paused"


async def test_a_run_that_sayso_did_not_see_start_is_judged_by_the_callers_word(deploy, support):
    agent, config = support(), RunConfig(model_settings=NO_STORE)
    result = await AgentRunner().run(agent, "Go", run_config=config)
    with pytest.raises(SaysoError, match="store=False"):
        await deploy(agent).submit(result, run_config=config)
    sayso = deploy(agent, run_config=config)
    with pytest.raises(SaysoError, match=r"did not see this run start.*run_config="):
        await sayso.submit(result)
    assert (await sayso.submit(result, run_config=config)).status == "paused"
