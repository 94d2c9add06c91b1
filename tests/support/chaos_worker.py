"""The agent and worker of the chaos test. Every side effect names its run."""

import asyncio
import logging
import random
import time

from agents import Agent, function_tool

from sayso import Compaction, Sayso, logs
from sayso.demo.model import approval_request, function_call, message
from tests.support import shapes
from tests.support.model import Ledger, Model, model_at


class ChaosModel(Model):
    """The user's message is the run's number, and that picks the script."""

    def _turn(self, name, items):
        if items[-1].get("content", "").startswith("Thanks"):
            return [message("You are welcome.")]
        n = int(items[0]["content"])
        lookup, refund = (
            function_call(f"{tool}_{n}", tool, {"order": str(n)}) for tool in ("lookup", "refund")
        )
        close = approval_request(f"mcpr_{n}", "tracker", "close_issue", {"issue": n})
        self.scripts[n] = [
            [[refund]],
            [[lookup], [shapes.reasoning(), refund, close]],
            [[close], [lookup, refund]],
        ][n % 3]
        return super()._turn(n, items)


def about_order(run, args):
    """Two orders share each subject, and every third has a price that keeps changing."""
    n = int(args["order"])
    return {"subject": f"customer {n // 2}", "price": 0 if n % 3 else int(time.time()) // 4}


def application(url, key, model_url, ledger):
    @function_tool(needs_approval=True)
    async def refund(order: str) -> str:
        ledger.add(f"refund refund_{order}")
        await asyncio.sleep(random.uniform(0, 0.1))
        return "refunded"

    @function_tool
    async def lookup(order: str) -> str:
        ledger.add(f"lookup lookup_{order}")
        await asyncio.sleep(random.uniform(0, 0.3))
        return "found"

    sayso = Sayso(url, key)
    agent = Agent(
        "support", model=model_at(model_url, "chaos"), tools=[refund, lookup, shapes.tracker()]
    )
    # A worker that is killed keeps its turn to summarise until this timeout.
    compaction = Compaction(trigger=6, timeout_seconds=5)
    sayso.register(agent, compaction=compaction, facts={"refund": about_order})
    return sayso


def work(url, key, model_url, ledger_path, sabotage):
    if sabotage:
        sabotage()
    logs.configure(logging.ERROR)
    asyncio.run(application(url, key, model_url, Ledger(ledger_path)).work(concurrency=4))
