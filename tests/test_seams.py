"""The private SDK names. The crash matrix shows that each hook does its job."""

import pytest
from agents import Runner

from sayso import SaysoError, idempotency_key
from sayso.worker import seams
from tests.support.shapes import lookup_call

pytestmark = pytest.mark.sdk


@pytest.mark.parametrize("name", [*seams.HOOKED, *seams.READ])
def test_the_sdk_has_the_name(name):
    assert seams.is_present(name)


def test_a_worker_refuses_to_start_without_one(monkeypatch):
    monkeypatch.delattr("agents.run_internal.tool_actions.ShellAction.execute")
    with pytest.raises(SaysoError, match=r"ShellAction\.execute.*pin openai-agents"):
        seams.install.__wrapped__()


def test_a_name_that_the_sdk_no_longer_calls_counts_as_missing(monkeypatch):
    name = "agents.run_internal.run_loop:get_model"
    monkeypatch.setitem(seams.HOOKED, name, "agents.tool")
    assert not seams.is_present(name)


async def test_a_registered_agent_is_untouched_outside_a_run(service, deploy, support, ledger):
    agent = support([lookup_call("call_1")])
    await Runner.run(agent, "Go")
    before = [dict(vars(each)) for each in (agent, agent.model, *agent.tools)]
    await deploy(agent).run(agent, "Go")
    assert [vars(each) for each in (agent, agent.model, *agent.tools)] == before
    assert (await Runner.run(agent, "Go")).final_output == "done"
    assert ledger.effects == ["lookup A1"] * 3 and idempotency_key() is None
    assert len(await service.sql("SELECT FROM steps")) == 3
