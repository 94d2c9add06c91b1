"""Every shape registered on one object, with a ledger that must stay empty and a model that is not
there.
"""

from types import SimpleNamespace

from agents import Agent, function_tool

from sayso import Sayso
from tests.support import shapes
from tests.support.model import model_at

NOWHERE = "http://127.0.0.1:9/v1"
SCRIPTS = {name: shape.scripts for name, shape in shapes.SHAPES.items()}
SCRIPTS["tool_error"] = {
    "support": [[shapes.ask("call_0", "billing")]],
    "billing": [[shapes.refund_call()]],
}


def build(name, url, ledger):
    if name != "tool_error":
        return shapes.build(name, url, ledger)

    @function_tool(needs_approval=True)
    def refund(order: str, cents: int) -> str:
        raise KeyError(order)

    # A sub-agent with a run config of its own does not get Sayso's formatter, so the SDK's own text
    # shows.
    billing = Agent("billing", model=model_at(url, "billing"), tools=[refund])
    return Agent(
        "support",
        model=model_at(url, "support"),
        tools=[billing.as_tool("ask_billing", "Delegate.", run_config={})],
    )


effects = []
sayso = Sayso()
for each in SCRIPTS:
    sayso.register(
        build(each, NOWHERE, SimpleNamespace(add=effects.append, path="/nonexistent")), name=each
    )
