"""The agent that the Compose file's worker runs. Replace it with your own."""

from agents import Agent, function_tool

from sayso import Sayso


@function_tool(needs_approval=True)
def refund(order: str, cents: int) -> str:
    """Refund an order."""
    return f"Refunded {cents} cents on {order}."


sayso = Sayso()
sayso.register(Agent(name="support", tools=[refund]))
