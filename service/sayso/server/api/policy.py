"""Routes for the rules."""

from typing import Annotated

from litestar import Router, get, post, put
from litestar.params import JSONBody, QueryParameter

from sayso.server.http import Http
from sayso.server.identity.guards import admin, admin_or_auditor, reader
from sayso.server.parameters import Moment, Tenant, moment
from sayso.store.commands import budgets, policies
from sayso.wire.policy import BudgetsInUse, Policy, Rules, Trials

Version = Annotated[
    int | None, QueryParameter(ge=0, le=2**31 - 1, description="By default the current one.")
]
Newest = Annotated[
    int | None,
    QueryParameter(
        ge=1,
        le=policies.MOST_TRIED,
        description="How many of the newest calls to try. By default 1,000, or with `since` all.",
    ),
]
Sum = Annotated[
    str | None, QueryParameter(max_length=2000, description="CEL for an amount to add up.")
]


@get("/policy", guards=[admin_or_auditor])
async def get_policy(request: Http, version: Version = None) -> Policy:
    """Read the rules."""
    return await request.read(policies.describe, version)


@put("/policy", guards=[admin])
async def put_policy(request: Http, data: JSONBody[Rules]) -> Policy:
    """Replace the rules with a new version.

    Approvals that exist already keep what was asked of them.
    """
    return await request.transact(policies.save, data)


@post("/policy/test", guards=[admin], status_code=200)
async def test_policy(
    request: Http,
    data: JSONBody[Rules],
    limit: Newest = None,
    since: Moment = None,
    until: Moment = None,
    sum: Sum = None,
) -> Trials:
    """Show what a draft would have done to past approvals. Nothing is saved."""
    return await request.read(
        policies.try_on_past,
        data,
        limit,
        since=moment("since", since),
        until=moment("until", until),
        sum=sum,
    )


@get("/budgets", guards=[reader])
async def list_budgets(request: Http, tenant: Tenant = None) -> BudgetsInUse:
    """List the budgets of the rules in force, with what is used of each."""
    return await request.read(budgets.in_use, tenant)


router = Router(
    "/", tags=["Policy"], route_handlers=[get_policy, put_policy, test_policy, list_budgets]
)
