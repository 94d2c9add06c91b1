"""The sample agent, and the script that stands in for its model."""

import click
from agents import Agent, HostedMCPTool, OpenAIResponsesModel, function_tool
from openai import AsyncOpenAI

from sayso.demo import model
from sayso.wire.base import Object, objects
from sayso.wire.policy import Budget, Rule
from sayso.worker.run_context import RunInfo

_CLOSE = model.approval_request(
    "mcpr_1", "tracker", "close_ticket", {"ticket": 7, "resolution": "refunded"}
)

_PER_ORDER = Budget(
    name="per order", sum="args.cents", per="args.order", max=2000, window_seconds=86400
)
RULES = [
    Rule(
        name="small refunds",
        when='tool == "refund" && args.cents > 0 && args.cents <= 5000',
        action="approve",
        budgets=[_PER_ORDER],
    ),
    Rule(name="refunds", when='tool == "refund"', action="review", editable=["cents"]),
]


def about_order(_run: RunInfo, arguments: Object) -> Object:
    """A real shop would look the order up."""
    return {"subject": f"order {arguments['order']}", "total_cents": 499, "refunded_cents": 0}


@function_tool(needs_approval=True)
def refund(order: str, cents: int) -> str:
    """Refund an order to the card that paid for it."""
    click.echo(f"  [tool] refund ran: {cents} cents on order {order}")
    return f"Refunded {cents} cents on order {order}."


def support_agent(client: AsyncOpenAI) -> Agent[None]:
    tracker = HostedMCPTool(
        {
            "type": "mcp",
            "server_label": "tracker",
            "server_url": "https://tracker.invalid",
            "require_approval": "always",
        }
    )
    return Agent(
        name="support",
        instructions="Help the shop's customers.",
        tools=[refund, tracker],
        model=OpenAIResponsesModel("scripted", client),
    )


def answer(path: str, request: Object) -> tuple[int, Object]:
    if path.endswith("/compact"):
        summary = {"type": "compaction", "id": "cmp_1", "encrypted_content": "scripted summary"}
        return 200, model.response(request, [request["input"][0], summary])
    items = {item.get("type"): item for item in objects(request["input"])}
    if "function_call_output" not in items:
        calls = [model.function_call("call_1", "refund", {"order": "A1", "cents": 4999}), _CLOSE]
        return 200, model.response(
            request, [model.message("I will refund the order and close the ticket."), *calls]
        )
    result = items["function_call_output"]["output"].partition("\n")[0]
    closed = items["mcp_approval_response"]["approve"]
    text = f"{result} Ticket 7 {'is closed' if closed else 'stays open'}."
    called = [model.mcp_call(_CLOSE, "closed")] if closed else []
    return 200, model.response(request, [*called, model.message(text)])
