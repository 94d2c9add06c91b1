"""`submit` drops nothing silently."""

import asyncio
import warnings

import pytest
from agents import ModelSettings, RunConfig, RunHooks, Runner
from agents.run import AgentRunner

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
    with warnings.catch_warnings(action="error", category=UserWarning):
        run = await sayso.submit(await plain(agent, run_config=config), run_config=config)
    run = await shapes.finish(sayso, service.approve_all, run.id)
    assert "OutputGuardrailTripwire" in run.error and model.requests[-1]["store"] is False


async def test_any_other_loss_is_a_warning(deploy, support):
    agent = support(model_settings=NO_STORE)
    sayso = deploy(agent)
    result = await plain(
        agent, run_config=RunConfig(group_id="g", model_settings=NO_STORE), hooks=RunHooks()
    )
    with pytest.warns(UserWarning, match=r"run_config\.group_id, hooks"):
        assert (await sayso.submit(result)).status == "paused"


async def test_a_run_that_sayso_did_not_see_start_is_judged_by_the_callers_word(deploy, support):
    agent, config = support(), RunConfig(model_settings=NO_STORE)
    sayso = deploy(agent)
    result = await AgentRunner().run(agent, "Go", run_config=config)
    with pytest.raises(SaysoError, match="store=False"):
        await sayso.submit(result, run_config=config)
    with pytest.warns(UserWarning, match="did not see this run start"):
        await sayso.submit(result)
