"""Signing in, and what stands between a cookie and a page."""

import hashlib
import hmac
import re
from dataclasses import dataclass
from typing import Any, TypeVar, cast
from urllib.parse import urlencode, urlsplit

import msgspec
from litestar import Response, get, post
from litestar.params import FromQuery

from sayso.errors import ApiError
from sayso.server import pages, problems
from sayso.server.http import Http
from sayso.server.identity.guards import Guard
from sayso.store.identity import sign_ins
from sayso.store.identity.keys import hashed
from sayso.store.queries import holds
from sayso.store.queries.listing import Window

T = TypeVar("T")

COOKIE = "sayso"
_BANNER = Window(limit=20, newest_first=True)


def csrf_token(request: Http) -> str:
    return hmac.new(request.cookies.get(COOKIE, "").encode(), b"csrf", hashlib.sha256).hexdigest()


def _require_own_page(request: Http) -> None:
    """A browser says where a form came from.

    This also covers signing in, which has no token yet.
    """
    site = request.headers.get("sec-fetch-site")
    origin = request.headers.get("origin")
    public = urlsplit(request.service.store.settings.public_url or "").netloc
    own = (request.headers.get("host"), public or None)
    if site:
        is_own = site in ("same-origin", "none")
    else:
        is_own = not origin or origin.partition("://")[2] in own
    if not is_own:
        raise ApiError(
            "forbidden", "This form was sent from another site. Open the inbox and try there."
        )


@dataclass(frozen=True)
class SignedIn(Guard):
    async def identify(self, request: Http) -> None:
        caller = await request.owner_of(
            sign_ins.authenticate, hashed(request.cookies.get(COOKIE, ""))
        )
        if caller is None:
            raise ApiError("unauthorized", "You are signed out. Sign in again.")
        request.scope["user"] = caller
        request.progress.cookie = request.cookies[COOKIE]
        request.progress.holds = (await request.read_shared(holds.search, _BANNER)).items
        if request.method == "POST":
            _require_own_page(request)
            sent = str((await request.form()).get("csrf", ""))
            if not hmac.compare_digest(sent.encode(), csrf_token(request).encode()):
                raise ApiError(
                    "forbidden", "This form is out of date. Reload the page and try again."
                )


reader = SignedIn(("reviewer", "admin", "auditor"))
admin_or_auditor = SignedIn(("admin", "auditor"))
reviewer = SignedIn(("reviewer", "admin"))
admin = SignedIn(("admin",))


async def form_as(request: Http, type: type[T], **more: Any) -> T:
    """A form's filled fields as a wire type, under the API's own limits."""
    form = await request.form()
    names = (field.name for field in msgspec.structs.fields(cast(Any, type)))
    given = {
        name: text
        for name in names
        if (text := str(form.get(name, "")).replace("\r\n", "\n").strip())
    }
    try:
        return msgspec.convert(given | more, type, strict=False)
    except msgspec.ValidationError as error:
        raise ApiError("invalid_request", f"The form is not valid: {error}.") from None


def page(request: Http, template: str, status: int = 200, /, **values: Any) -> Response[str]:
    html = pages.render(
        template,
        caller=request.scope.get("user"),
        csrf=csrf_token(request),
        holds=request.progress.holds,
        has_sso=request.service.provider is not None,
        **values,
    )
    return Response(html, status_code=status, media_type="text/html")


def redirect(path: object) -> Response[str]:
    """Only ever to a path of this site."""
    local = isinstance(path, str) and re.fullmatch(r"/(?!/)[\w/?=&%.+~-]*", path, re.ASCII)
    return Response(
        "",
        status_code=303,
        media_type="text/plain",
        headers={"location": pages.root.get() + (str(path) if local else "/")},
    )


def from_script(request: Http) -> bool:
    return request.headers.get("accept") == "application/json"


def _page_in_view(request: Http) -> str:
    """The page that was asked for, or that a form was sent from."""
    if request.method == "GET":
        query = urlencode(list(request.query_params.multi_items()))
        return request.scope["path"] + (f"?{query}" if query else "")
    path = urlsplit(request.headers.get("referer", "")).path.removeprefix(pages.root.get())
    own_page = re.match(r"/(runs|approvals|holds|rules)(/\w+)?", path, re.ASCII)
    return own_page[0] if own_page else "/"


def show_error(connection: Any, error: Exception) -> Response[Any]:
    request = cast(Http, connection)
    if from_script(request):
        return problems.respond(request, error)
    refusal = problems.as_refusal(error)
    if refusal.code == "unauthorized":
        return redirect("/signin?" + urlencode({"next": _page_in_view(request)}))
    if refusal.detail == "Not Found":
        refusal = ApiError("not_found", "There is no page at this address.")
    back = _page_in_view(request) if request.method == "POST" else None
    return page(request, "error.html", refusal.status, problem=problems.body_of(refusal), back=back)


def set_cookie(request: Http, response: Response[str], name: str, value: str, seconds: int) -> None:
    public = request.service.store.settings.public_url or ""
    schemes = (
        request.url.scheme,
        request.headers.get("x-forwarded-proto"),
        public.partition(":")[0],
    )
    response.set_cookie(
        name,
        value,
        max_age=seconds,
        path=pages.root.get() or "/",
        httponly=True,
        samesite="lax",  # a link in a notification must arrive signed in
        secure="https" in schemes,
    )


def signed_in(request: Http, cookie: str, next: object) -> Response[str]:
    response = redirect(next)
    set_cookie(request, response, COOKIE, cookie, sign_ins.HOURS * 3600)
    return response


@get("/signin")
async def sign_in_page(
    request: Http, next: FromQuery[str] = "/", token: FromQuery[str] = ""
) -> Response[str]:
    if not token:
        return page(request, "signin.html", next=next)
    async with request.service.store.connect() as db:
        cookie = await sign_ins.redeem(db, token)
    if cookie is None:
        return page(
            request, "signin.html", 401, next=next, error="That link has been used or has expired."
        )
    return signed_in(request, cookie, next)


@post("/signin")
async def sign_in(request: Http) -> Response[str]:
    _require_own_page(request)
    form = await request.form()
    key = str(form.get("key", "")).strip()
    next = form.get("next", "/")
    if (caller := await request.look_up(key)) is None or caller.role in ("worker", "app"):
        error = (
            f"This is a key for a program ({caller.role} key). "
            "Only a reviewer's, an admin's or an auditor's signs in."
            if caller
            else "That key is unknown, rotated or revoked."
        )
        return page(request, "signin.html", 401, next=next, error=error)
    async with request.service.store.connect() as db:
        cookie = await sign_ins.create(db, key)
        if await sign_ins.authenticate(db, [hashed(cookie)]):
            return signed_in(request, cookie, next)
    error = "That key has been rotated. Sign in with its new secret."
    return page(request, "signin.html", 401, next=next, error=error)


@post("/signout", guards=[reader])
async def sign_out(request: Http) -> Response[str]:
    await request.read(sign_ins.end, request.cookies[COOKIE])
    response = redirect("/signin")
    response.delete_cookie(COOKIE, path=pages.root.get() or "/")
    return response


handlers = (sign_in_page, sign_in, sign_out)
