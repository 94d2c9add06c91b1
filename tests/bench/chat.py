"""A chat that never ends, beside the SDK's own compaction."""

import json
from pathlib import Path

from agents import Agent, OpenAIResponsesCompactionSession, Runner, SQLiteSession

from sayso import Compaction, Sayso
from tests.bench.rig import p50, timed
from tests.support.model import Ledger, Shop


async def _measured(model, one_turn, turns):
    """Summaries, tokens sent, and the times of the turns."""
    model.requests.clear()
    model.compactions.clear()
    times = [(await timed(one_turn(f"Hello {n}. " * 20)))[0] for n in range(turns)]
    sent = sum(len(json.dumps(each["input"])) // 4 for each in model.requests + model.compactions)
    return len(model.compactions), sent, times


async def chat(rig):
    """Turns back to back. A summary takes as long as about one turn, then about four."""
    with Shop(Ledger(Path(rig.folder) / "effects")) as model:
        agent = Agent("support", model=model.scripted())
        async with rig.sayso() as (load,), Sayso(load.server.url, load.key) as sayso:
            sayso.register(agent, compaction=Compaction())
            for seconds, turns in ((0.025, 100), (0.1, 100), (0.1, 1000)):
                model.summary_seconds = seconds
                session = OpenAIResponsesCompactionSession(
                    "s", SQLiteSession("s"), client=agent.model._client, compaction_mode="input"
                )

                def alone(text, session=session):
                    return Runner.run(agent, text, session=session)

                def through(text, session_id=f"{turns} at {seconds}"):
                    return sayso.run(agent, text, session_id=session_id)

                their_summaries, their_tokens, _ = await _measured(model, alone, turns)
                summaries, tokens, times = await _measured(model, through, turns)
                print(
                    f"{turns} turns, {seconds} s a summary: "
                    f"{summaries} summaries against {their_summaries}, "
                    f"{tokens / their_tokens:.2f} times the tokens, "
                    f"p50 of the last 50 turns {p50(times[-50:]):.0f} ms"
                )
