"""What a caller may see, in SQL. `Db` gives every statement the caller's scope."""

from sayso.domain.caller import Caller


def has_agent(agent: str) -> str:
    return f"(:visible_agents::text[] IS NULL OR {agent} = ANY (:visible_agents))"


def has_tenant(tenant: str) -> str:
    return f"(:visible_tenants::text[] IS NULL OR {tenant} = ANY (:visible_tenants))"


def is_visible(row: str, agent: str = "agent") -> str:
    """A condition on a row that has the agent and the tenant of its run."""
    return f"({has_agent(f'{row}.{agent}')} AND {has_tenant(f'{row}.tenant')})"


def run_is_visible(run_id: str) -> str:
    """What belongs to no run is visible only to a caller without a limit."""
    return f"""((:visible_agents::text[] IS NULL AND :visible_tenants::text[] IS NULL)
                OR (SELECT {is_visible("runs")} FROM runs WHERE runs.id = {run_id}))"""


def is_opened_by(secret_hash: str) -> str:
    """A condition on a row of `usable_keys`. After a rotation, the old secret may work a while."""
    return f"(hash = {secret_hash} OR (old_hash = {secret_hash} AND old_hash_until > now()))"


def arguments_for(caller: Caller) -> dict[str, object]:
    return {
        "visible_agents": caller.agents,
        "visible_tenants": caller.tenants,
        "caller_groups": caller.groups,
    }
