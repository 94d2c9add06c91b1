"""Signing in through the identity provider."""

import re
import secrets

import structlog
from litestar import Response, get
from litestar.params import FromQuery

from sayso.domain.caller import SYSTEM
from sayso.errors import ApiError
from sayso.server.http import Http
from sayso.server.identity.oidc import Attempt, Provider
from sayso.server.inbox.access import page, set_cookie, signed_in
from sayso.store.core.perform import transact
from sayso.store.db.connection import Db
from sayso.store.identity import accounts
from sayso.wire.base import checksum
from sayso.wire.events import RefusalData

_SECONDS_TO_SIGN_IN = 600


def _provider(request: Http) -> Provider:
    if request.service.provider is None:
        raise ApiError("not_found", "Single sign-on is not set up here. Sign in with a key.")
    return request.service.provider


def _cookie_for(state: str) -> str:
    """Each tab's attempt has its own."""
    return f"sayso_sso_{checksum(state)[:16]}"


@get("/signin/sso")
async def begin_sign_in(
    request: Http, next: FromQuery[str] = "/", other: FromQuery[bool] = False
) -> Response[str]:
    seed = secrets.token_hex(32)
    attempt = Attempt.from_seed(seed)
    try:
        url = await _provider(request).authorization_url(attempt, for_another_account=other)
    except ApiError as error:
        return page(request, "signin.html", error.status, next=next, error=error.detail)
    response = Response("", status_code=303, media_type="text/plain", headers={"location": url})
    set_cookie(
        request,
        response,
        _cookie_for(attempt.state),
        f"{seed}.{next[:1000].encode().hex()}",
        _SECONDS_TO_SIGN_IN,
    )
    return response


@get("/signin/callback")
async def finish_sign_in(request: Http) -> Response[str]:
    name = _cookie_for(request.query_params.get("state", ""))
    begun = re.fullmatch(r"(\w{64})\.((?:[0-9a-f]{2})*)", request.cookies.get(name, ""))
    next = bytes.fromhex(begun[2]).decode(errors="replace") if begun else "/"
    try:
        # With no cookie, the seed is one that no state can match.
        cookie = await _sign_in(
            request, Attempt.from_seed(begun[1] if begun else secrets.token_hex())
        )
        response = signed_in(request, cookie, next)
    except ApiError as error:
        await _report(request, error, was_begun_here=begun is not None)
        response = page(
            request, "signin.html", error.status, next=next, error=error.detail, was_refused=True
        )
    set_cookie(request, response, name, "", 0)
    return response


async def _report(request: Http, refusal: ApiError, *, was_begun_here: bool) -> None:
    """Only the provider's word about a person goes into the trail, so no stranger can fill it."""
    cause = refusal.extra.get("cause")
    if was_begun_here:
        structlog.get_logger().warning("sign_in_refused", cause=cause or refusal.detail)
    if cause:

        async def announce(db: Db) -> None:
            db.announce("person.refused", RefusalData(cause))

        async with request.service.store.connect() as db:
            await transact(db, announce)


async def _sign_in(request: Http, attempt: Attempt) -> str:
    provider = _provider(request)
    query = request.query_params
    if not query.get("code"):
        raise ApiError(
            "forbidden", "The identity provider did not sign you in. Try again, or ask its admin."
        )
    identity = await provider.identity(attempt, state=query.get("state", ""), code=query["code"])
    person = provider.admission.caller(identity.address, identity.domain, identity.groups)
    async with request.service.store.connect(person or SYSTEM) as db:
        if person is None:
            await accounts.note_refusal(db, identity.account, identity.address)
            raise ApiError(
                "forbidden",
                f"{identity.address} is not among this service's reviewers. Ask an admin.",
                cause=f"No role lists {identity.address}. {identity.about_groups}",
            )
        return await transact(db, lambda db: accounts.sign_in(db, identity.account, person))


handlers = (begin_sign_in, finish_sign_in)
