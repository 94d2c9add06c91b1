"""The reviewer's pages. They call the same store functions as the API."""

from litestar import Router

from sayso.server.inbox import access, approvals, call, holds, overview, rules, runs, sso

router = Router(
    "/",
    route_handlers=[
        *access.handlers,
        *approvals.handlers,
        *call.handlers,
        *holds.handlers,
        *rules.handlers,
        *sso.handlers,
        *runs.handlers,
        *overview.handlers,
    ],
    exception_handlers={Exception: access.show_error},
    request_max_body_size=256 * 1024,
    include_in_schema=False,
)
