"""What a caller may see, in SQL. `Db` gives every statement the caller's scope."""

from sayso.domain.caller import Caller


def is_visible(agent: str) -> str:
    """A condition on a row, given SQL for the agent of the run that it belongs to."""
    return f"(:visible_agents::text[] IS NULL OR {agent} = ANY (:visible_agents))"


def arguments_for(caller: Caller) -> dict[str, object]:
    return {"visible_agents": caller.agents}
