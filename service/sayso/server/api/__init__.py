"""The HTTP API. A handler's name is its operation id and its docstring its description."""

from litestar import Router

from sayso.server.api import (
    applications,
    approvals,
    erasures,
    events,
    exports,
    holds,
    keys,
    people,
    policy,
    runs,
    sessions,
    uploads,
    webhooks,
    workers,
)

api = Router(
    "/v1",
    route_handlers=[
        each.router
        for each in (
            workers,
            uploads,
            applications,
            runs,
            erasures,
            approvals,
            holds,
            sessions,
            events,
            webhooks,
            policy,
            exports,
            keys,
            people,
        )
    ],
)
