"""The agent shapes that Sayso supports, each with its script and a clean run's side effects."""

import asyncio
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agents import (
    Agent,
    ApplyPatchResult,
    ApplyPatchTool,
    CustomTool,
    GuardrailFunctionOutput,
    HostedMCPTool,
    OpenAIProvider,
    RunConfig,
    RunContextWrapper,
    Runner,
    ShellCommandOutput,
    ShellResult,
    ShellTool,
    ToolOutputImage,
    ToolOutputText,
    function_tool,
    input_guardrail,
    output_guardrail,
    tool_namespace,
)
from agents.mcp import MCPServerStdio
from agents.sandbox import LocalSnapshotSpec, SandboxAgent, SandboxRunConfig
from agents.sandbox.capabilities import Shell
from agents.sandbox.sandboxes.unix_local import UnixLocalSandboxClient
from pydantic import BaseModel

from sayso.demo.model import approval_request, function_call
from tests.support.model import model_at


@dataclass
class Basket:
    seen: list[str] = field(default_factory=list)


class Receipt(BaseModel):
    order: str
    cents: int


def refund_call(call_id="call_1", order="A1", cents=500):
    return function_call(call_id, "refund", {"order": order, "cents": cents})


def lookup_call(call_id, order="A1"):
    return function_call(call_id, "lookup", {"order": order})


def ask(call_id, name):
    return function_call(call_id, f"ask_{name}", {"input": "go"})


def reasoning(id="rs_1"):
    return {"type": "reasoning", "id": id, "summary": []}


CLOSE = approval_request("mcpr_1", "tracker", "close_issue", {"issue": 7})
TRANSFER = function_call("call_over", "transfer_to_billing", {})
DELETE = function_call("call_1", "delete_file", {"path": "a.txt"})
_DONE = {"call_id": "call_1", "status": "completed"}
SHELL = {
    "type": "shell_call",
    "id": "sh_1",
    "action": {"commands": ["echo hi"], "timeout_ms": 1000},
    **_DONE,
}
PATCH = {
    "type": "apply_patch_call",
    "id": "ap_1",
    "operation": {"type": "update_file", "path": "a.txt", "diff": "@@\n-a\n+b\n"},
    **_DONE,
}
CUSTOM = {
    "type": "custom_tool_call",
    "id": "ctc_1",
    "call_id": "call_1",
    "name": "sql",
    "input": "DELETE FROM carts",
}


def refund_tool(ledger, **options):
    @function_tool(**{"needs_approval": True, **options})
    async def refund(ctx: RunContextWrapper[Any], order: str, cents: int) -> str:
        """Refund an order."""
        ledger.add(f"refund {order}")
        return f"refunded {order}" + (
            f" after {ctx.context.seen}" if isinstance(ctx.context, Basket) else ""
        )

    return refund


def lookup_tool(ledger, **options):
    @function_tool(**options)
    def lookup(ctx: RunContextWrapper[Any], order: str) -> dict:
        """Look an order up."""
        ledger.add(f"lookup {order}")
        if isinstance(ctx.context, Basket):
            ctx.context.seen.append(order)
        return {"order": order, "status": "returned", "evidence": "photo of the damage"}

    return lookup


def tracker(url="https://tracker.invalid/mcp?key=CANARY-url"):
    secrets = {"authorization": "CANARY-authorization", "headers": {"X-Key": "CANARY-header"}}
    config = {
        "type": "mcp",
        "server_label": "tracker",
        "server_url": url,
        "require_approval": "always",
    }
    return HostedMCPTool({**config, **secrets})


def files_server(ledger, variant="plain", **options):
    arguments = [str(Path(__file__).with_name("mcp_files.py")), str(ledger.path), variant]
    options = {"client_session_timeout_seconds": 60, "require_approval": "always", **options}
    return MCPServerStdio({"command": sys.executable, "args": arguments}, name="files", **options)


def shell_tool(ledger):
    def execute(request):
        ledger.add("shell call_1")
        return ShellResult([ShellCommandOutput(stdout="hi\n")])

    return ShellTool(execute, needs_approval=True)


def patch_tool(ledger):
    class Editor:
        def update_file(self, operation):
            ledger.add(f"apply_patch {operation.path}")
            return ApplyPatchResult(output="patched")

    return ApplyPatchTool(Editor(), needs_approval=True)


def custom_tool(ledger):
    def sql(ctx, text):
        ledger.add("sql call_1")
        return "3 rows"

    return CustomTool("sql", "Run SQL.", sql, needs_approval=True)


def picture_tool(ledger):
    @function_tool(needs_approval=True)
    def photograph() -> Any:
        ledger.add("photograph call_1")
        return [
            ToolOutputText(text="the parcel"),
            ToolOutputImage(image_url="data:image/png;base64,AAAA"),
        ]

    return photograph


def sandbox_agent(model, name="support", **options):
    def gate(tools):
        tools.exec_command.needs_approval = True

    return SandboxAgent(name, model=model, capabilities=[Shell(configure_tools=gate)], **options)


def sandbox_config(folder):
    snapshots = LocalSnapshotSpec(base_path=folder)
    return RunConfig(sandbox=SandboxRunConfig(client=UnixLocalSandboxClient(), snapshot=snapshots))


def verdict(trips):
    return output_guardrail(lambda ctx, agent, output: GuardrailFunctionOutput(None, trips))


@dataclass
class Shape:
    effects: list[str]
    scripts: dict[str, list]
    output: Any = "done"


def _shape(effects, *turns, output="done", **others):
    return Shape(sorted(effects), {"support": list(turns), **others}, output)


_REFUND = ["refund A1"]
SHAPES = {
    "function": _shape(_REFUND, [reasoning(), refund_call()]),
    "parallel": _shape(
        ["refund A1", "refund B2", "lookup A1"],
        [refund_call(), lookup_call("call_2"), refund_call("call_3", "B2")],
    ),
    "two_pauses": _shape(
        ["lookup A1", "refund A1", "lookup B2", "refund B2"],
        *(
            [lookup_call("call_0")],
            [refund_call()],
            [lookup_call("call_2", "B2")],
            [refund_call("call_3", "B2")],
        ),
    ),
    "namespaced": _shape(_REFUND, [{**refund_call(), "namespace": "billing"}]),
    "hosted": _shape(["close_issue mcpr_1", "lookup A1"], [CLOSE], [lookup_call("call_2")]),
    "mixed": _shape([*_REFUND, "close_issue mcpr_1"], [refund_call(), CLOSE]),
    "local_mcp": _shape(["delete_file a.txt"], [DELETE]),
    "shell": _shape(["shell call_1"], [SHELL]),
    "apply_patch": _shape(["apply_patch a.txt"], [PATCH]),
    "custom": _shape(["sql call_1"], [CUSTOM]),
    "image": _shape(["photograph call_1"], [function_call("call_1", "photograph", {})]),
    "handoff": _shape(
        _REFUND, [function_call("call_0", "transfer_to_billing", {})], billing=[[refund_call()]]
    ),
    "nested": _shape(
        ["lookup A1", "refund A1", "lookup B2"],
        [ask("call_1", "billing")],
        billing=[[lookup_call("call_0")], [refund_call()], [lookup_call("call_2", "B2")]],
    ),
    "siblings": _shape(
        ["refund A1", "refund B2"],
        [ask("outer_1", "billing"), ask("outer_2", "returns")],
        billing=[[refund_call()]],
        returns=[[refund_call(order="B2")]],
    ),
    # The hosted approval waits through a second pause, that of the sub-agent.
    "carried": _shape(
        ["refund A1", "refund B2", "close_issue mcpr_1"],
        [ask("outer_1", "billing"), CLOSE],
        billing=[[refund_call()], [refund_call("call_2", "B2")]],
    ),
    "structured": _shape(
        _REFUND,
        [refund_call()],
        '{"order": "A1", "cents": 500}',
        output={"order": "A1", "cents": 500},
    ),
    "held": _shape(_REFUND, [reasoning(), refund_call()], output="refunded A1 after []"),
    "guarded": _shape(_REFUND, [refund_call()], screen=["harmless"]),
}


UNGATED = ["function", "namespaced", "nested", "local_mcp", "shell", "apply_patch", "custom"]
SHAPES_WITH_VARIANTS = {
    **SHAPES,
    **{f"{name}, ungated": SHAPES[name] for name in UNGATED},
    "function, let through": SHAPES["function"],
    "function, edited": Shape(["refund C3"], SHAPES["function"].scripts),
    "function, answered": Shape([], SHAPES["function"].scripts),
    "nested, edited": Shape(["lookup A1", "lookup B2", "refund C3"], SHAPES["nested"].scripts),
    "nested, answered": Shape(["lookup A1", "lookup B2"], SHAPES["nested"].scripts),
}
CORRECTABLE = {
    "name": "correctable",
    "when": "true",
    "action": "review",
    "editable": ["order"],
    "answerable": True,
}


def deciding(client, name):
    """The function that decides a run's pending calls, as the shape of this name wants."""

    async def decide(run_id):
        async for each in client.list_approvals(run_id=run_id, status="pending"):
            if name.endswith("edited"):
                await client.edit(each.id, {"order": "C3"}, digest=each.digest)
            elif name.endswith("answered"):
                await client.answer(each.id, "Paid in cash.")
            else:
                await client.approve(each.id)

    return decide


def build(name, url, ledger):
    """The shape's agent. `Basket()` is its context."""

    async def lets_through(*_):
        return False

    gates = {"ungated": False, "let through": lets_through}
    variant = name.partition(", ")[2]

    def agent(name, *tools, **options):
        for tool in tools:
            if variant in gates and tool.needs_approval:
                tool.needs_approval = gates[variant]
        return Agent(
            name,
            instructions=f"You are {name}.",
            model=model_at(url, name),
            tools=list(tools),
            **options,
        )

    refund, lookup = refund_tool(ledger), lookup_tool(ledger)

    def billing():
        return agent("billing", refund, lookup)

    def returns():
        # A model by name, from a provider that only this sub-agent's own run config knows.
        config = RunConfig(
            model_provider=OpenAIProvider(openai_client=model_at(url, "returns")._client)
        )
        return Agent("returns", model="returns", tools=[refund]).as_tool(
            "ask_returns", "Delegate.", run_config=config
        )

    @input_guardrail(run_in_parallel=False)
    async def screen(ctx, _agent, input):
        return GuardrailFunctionOutput(
            None, (await Runner.run(agent("screen"), input)).final_output != "harmless"
        )

    special = {
        "namespaced": lambda: agent(
            "support", *tool_namespace(name="billing", description="Money.", tools=[refund])
        ),
        "hosted": lambda: agent("support", tracker(), lookup),
        "mixed": lambda: agent("support", tracker(), refund),
        "local_mcp": lambda: agent(
            "support", mcp_servers=[files_server(ledger, require_approval=variant != "ungated")]
        ),
        "shell": lambda: agent("support", shell_tool(ledger)),
        "apply_patch": lambda: agent("support", patch_tool(ledger)),
        "custom": lambda: agent("support", custom_tool(ledger)),
        "image": lambda: agent("support", picture_tool(ledger)),
        "handoff": lambda: agent("support", handoffs=[billing()]),
        "nested": lambda: agent("support", billing().as_tool("ask_billing", "Delegate.")),
        "siblings": lambda: agent(
            "support", billing().as_tool("ask_billing", "Delegate."), returns()
        ),
        "carried": lambda: agent(
            "support", billing().as_tool("ask_billing", "Delegate."), tracker()
        ),
        "structured": lambda: agent("support", refund, output_type=Receipt),
        "held": lambda: agent(
            "support",
            refund,
            tool_use_behavior="stop_on_first_tool",
            output_guardrails=[verdict(False)],
        ),
        "guarded": lambda: agent("support", refund, input_guardrails=[screen]),
    }
    return special.get(name.partition(",")[0], lambda: agent("support", refund, lookup))()


@asynccontextmanager
async def connected(agent):
    async with AsyncExitStack() as stack:
        for server in agent.mcp_servers:
            await stack.enter_async_context(server)
        yield agent


async def drained(stream):
    async for _ in stream:
        pass
    return stream.run


async def start(sayso, agent, streamed, input="Please handle order A1.", **options):
    options = {"context": Basket(), **options}
    return await (
        drained(sayso.run_streamed(agent, input, **options))
        if streamed
        else sayso.run(agent, input, **options)
    )


async def finish(sayso, approve_all, run_id, streamed=False):
    """Approve and resume until the run has ended or is stuck."""
    while True:
        await approve_all(run_id)
        run = await (drained(sayso.resume_streamed(run_id)) if streamed else sayso.resume(run_id))
        if run.status != "paused":
            return run


@asynccontextmanager
async def working(sayso, **options):
    worker = asyncio.create_task(sayso.work(**options))
    try:
        yield worker
    finally:
        worker.cancel()
        await asyncio.gather(worker, return_exceptions=True)


async def on_bare_sdk(agent, streamed=False, input="Please handle order A1.", **options):
    """The same run with no Sayso in it, approved in memory."""
    context = {"context": Basket()}
    while True:
        if streamed:
            result = Runner.run_streamed(agent, input, **context, **options)
            async for _ in result.stream_events():
                pass
        else:
            result = await Runner.run(agent, input, **context, **options)
        if not result.interruptions:
            return result
        input, context = result.to_state(), {}
        for item in input.get_interruptions():
            input.approve(item)
