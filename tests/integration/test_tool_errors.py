import json
from types import SimpleNamespace

import pytest
from agents import CustomTool, RunConfig, ShellTool, function_tool

from sayso.demo.model import function_call
from sayso.worker.openai_agents.formatter import tool_error_formatter
from tests.support import shapes

pytestmark = pytest.mark.sdk


def explode(*_):
    raise KeyError("internal detail")


def broken(**options):
    @function_tool(needs_approval=True, **options)
    def refund(order: str, cents: int) -> str:
        return explode()

    return refund


KINDS = {
    "function": (shapes.refund_call(), broken),
    "shell": (shapes.SHELL, lambda: ShellTool(explode, needs_approval=True)),
    "custom": (shapes.CUSTOM, lambda: CustomTool("sql", "Run SQL.", explode, needs_approval=True)),
}


@pytest.fixture
def completed(service, deploy):
    async def completed(agent, **options):
        sayso = deploy(agent, **options)
        run = await shapes.finish(sayso, service.approve_all, (await sayso.run(agent, "Go")).id)
        assert run.status == "completed", run.error
        return run

    return completed


@pytest.mark.parametrize("details", [False, True])
@pytest.mark.parametrize("kind", KINDS)
async def test_operators_see_the_exception_and_the_model_only_when_asked(
    service, completed, support, model, kind, details
):
    call, tool = KINDS[kind]
    run = await completed(support([call], tools=[tool()]), error_details=details)
    read = json.dumps(model.outputs())
    assert "failed with an error" in read and ("internal detail" in read) == details
    assert run.approvals[0].execution == "failed"
    steps = (await service.reviewer.get(f"/v1/runs/{run.id}/steps"))["items"]
    assert [step["raised"] for step in steps] == [None, "KeyError", None]


@pytest.mark.parametrize(
    ("tool", "read"),
    [
        ({}, "own formatter"),
        ({"failure_error_function": lambda ctx, error: "own handler"}, "own handler"),
    ],
)
async def test_the_applications_handlers_come_first(completed, support, model, tool, read):
    config = RunConfig(tool_error_formatter=lambda args: "own formatter")
    run = await completed(support(tools=[broken(**tool)]), run_config=config)
    assert model.outputs() == [read] and run.approvals[0].execution == "failed"


async def test_an_unknown_tool_is_named_to_the_model(completed, support, model):
    config = RunConfig(
        tool_not_found_behavior="return_error_to_model", tool_error_formatter=lambda args: None
    )
    await completed(support([function_call("call_1", "teleport", {})]), run_config=config)
    assert "no tool named teleport" in model.outputs()[0]


async def test_an_unknown_kind_is_left_to_the_sdk():
    args = SimpleNamespace(kind="from_the_future", tool_name="refund", error=None)
    assert await tool_error_formatter(None, details=True)(args) is None
