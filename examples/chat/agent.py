"""The agent, for the worker: `sayso worker agent:sayso`. The web tier never imports this."""

import os

from agents import Agent, function_tool
from scripted import scripted_model

from sayso import Sayso


@function_tool(needs_approval=True)
def change_address(address: str) -> str:
    """Change where the customer's orders are sent."""
    return f"Your orders now go to {address}."


@function_tool(needs_approval=True)
def refund(order: str, cents: int) -> str:
    """Refund an order to the card that paid for it."""
    return f"I have refunded ${cents / 100:.2f} on order {order}."


sayso = Sayso()
sayso.register(
    Agent(
        name="support",
        instructions="You help the customers of a plant shop. Order A1, an olive tree, cost $249.",
        tools=[change_address, refund],
        model=None if os.environ.get("OPENAI_API_KEY") else scripted_model(),
    )
)
