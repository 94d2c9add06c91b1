"""One agent for each way of reaching the model at OPENAI_BASE_URL.

As a program: `run|resume plain|streamed SUBJECT...`, with agents' names or runs' ids.
"""

import asyncio
import os
import sys

from agents import (
    Agent,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    function_tool,
)
from agents.extensions.models.litellm_model import LitellmModel
from openai import AsyncOpenAI

from sayso import Sayso
from tests.support.model import Ledger

# A model this small needs an example.
INSTRUCTIONS = """You refund orders. For "Refund 120 cents on order B7", you write:
<tool_call>
{"name": "refund", "arguments": {"order": "B7", "cents": 120}}
</tool_call>"""


@function_tool(needs_approval=True)
def refund(order: str, cents: int) -> str:
    """Refund an order."""
    Ledger(os.environ["LIVE_LEDGER"]).add(f"{order} {cents}")
    return f"Refunded {cents} cents on order {order}."


sayso = Sayso()
model_name = os.environ["LIVE_MODEL"]
for name, model in {
    "responses": OpenAIResponsesModel(model_name, AsyncOpenAI()),
    "chat": OpenAIChatCompletionsModel(model_name, AsyncOpenAI()),
    "litellm": LitellmModel(f"openai/{model_name}", base_url=os.environ["OPENAI_BASE_URL"]),
}.items():
    settings = ModelSettings(
        tool_choice="required", parallel_tool_calls=False, temperature=0, max_tokens=80
    )
    agent = Agent(
        name, instructions=INSTRUCTIONS, model=model, model_settings=settings, tools=[refund]
    )
    sayso.register(agent)


async def main(action, mode, *subjects):
    for subject in subjects:
        arguments = [subject, "Refund 500 cents on order A1"] if action == "run" else [subject]
        if mode == "plain":
            await getattr(sayso, action)(*arguments)
        else:
            stream = getattr(sayso, f"{action}_streamed")(*arguments)
            assert [event async for event in stream if event.type == "raw_response_event"]


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
