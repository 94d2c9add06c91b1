"""The request and response classes that keep the route handlers thin."""

import asyncio
import hashlib
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar, cast

import msgspec
from litestar import Request, Response
from litestar.params import QueryParameter

from sayso.domain.caller import Caller
from sayso.errors import ApiError, unknown_key
from sayso.server.identity.auth_throttle import AuthThrottle
from sayso.server.identity.oidc import Provider
from sayso.server.jobs.job import Job
from sayso.server.sharing import Sharing
from sayso.server.traffic import Traffic
from sayso.server.waker import Waker
from sayso.store import keys, uploads
from sayso.store.connection import Db, Repeatable
from sayso.store.perform import transact
from sayso.store.pool import Store
from sayso.wire.base import MAX_PAGE, MAX_WAIT, Object, TooManyItems, encode, member, parse
from sayso.wire.large_values import MAX_EXPANDED_BYTES, UPLOAD_HEADER, from_envelope

P = ParamSpec("P")
R = TypeVar("R")
Work = Callable[Concatenate[Db, P], Awaitable[R]]

Cursor = Annotated[str | None, QueryParameter(description="The `next_cursor` of the page before.")]
Limit = Annotated[int, QueryParameter(ge=1, le=MAX_PAGE, description="Items per page.")]
Wait = Annotated[float, QueryParameter(ge=0, le=MAX_WAIT, description="A long poll, in seconds.")]
Moment = Annotated[
    str | None,
    QueryParameter(description="A date (midnight UTC), or an ISO 8601 time with its offset."),
]

Authenticate = Callable[[Db, set[bytes]], Awaitable[dict[bytes, Caller]]]
# For a route that many clients wait on at once. Their keys are checked together.
WATCHES = {"watches": True}
_LARGE = 256 * 1024


@dataclass
class Service:
    """What one replica's requests share."""

    store: Store
    waker: Waker = field(default_factory=Waker)
    auth_throttle: AuthThrottle = field(default_factory=AuthThrottle)
    sharing: Sharing = field(default_factory=Sharing)
    traffic: Traffic = field(default_factory=Traffic)
    provider: Provider | None = None
    jobs: list[Job] = field(default_factory=list)
    # When each kind of claim is next to be noted as a worker's presence.
    presence_due: dict[bytes, float] = field(default_factory=dict)


class JsonResponse(Response[Any]):
    def render(self, content: Any, media_type: str, enc_hook: Any = None) -> bytes:
        if content is None or not media_type.endswith("json"):
            return b"" if content is None else super().render(content, media_type)
        return encode(content)


class Http(Request[Any, Any, Any]):
    """A request, with the way to the store as the caller that its guard let in."""

    @property
    def service(self) -> Service:
        return cast(Service, self.app.state.service)

    @property
    def caller(self) -> Caller:
        return cast(Caller, self.scope["user"])

    async def holder(self, authenticate: Authenticate, secret_hash: bytes) -> Caller | None:
        """Whose key or cookie this is."""

        async def look_up(hashes: set[bytes]) -> dict[bytes, Caller]:
            async with self.service.store.connect() as db:
                return await authenticate(db, hashes)

        if self.route_handler.opt.get("watches"):
            found = await self.service.sharing.together(authenticate, secret_hash, look_up)
        else:
            found = await look_up({secret_hash})
        return found.get(secret_hash)

    async def look_up(self, key: str) -> Caller | None:
        address = self.client.host if self.client else ""
        key_hash = keys.hashed(key)
        self.service.auth_throttle.admit(address, key_hash)
        caller = await self.holder(keys.authenticate, key_hash)
        self.service.auth_throttle.note(address, key_hash, caller)
        return caller

    async def confirm_key(self) -> None:
        if (caller := await self.look_up(self.scope["auth"])) is None:
            raise unknown_key()
        self.scope["user"] = caller
        self.scope["state"].pop("unconfirmed_key", None)

    async def body(self) -> bytes:
        """No body reads as an empty object, so that its missing fields are named."""
        if upload := self.headers.get(UPLOAD_HEADER):
            return await self._uploaded(upload)
        return await super().body() or b"{}"

    async def _uploaded(self, header: str) -> bytes:
        state = self.scope["state"]
        if "uploaded" not in state:
            named = re.fullmatch(r"([\w-]{1,64});\s*parts=([0-9]{1,3})", header.strip())
            if named is None or "auth" not in self.scope:
                raise ApiError("invalid_request", "Write Sayso-Upload as `ID; parts=COUNT`.")
            await self.confirm_key()
            state["uploaded"] = await self.read(uploads.take, named[1], int(named[2]))
        return cast(bytes, state["uploaded"])

    async def json(self) -> Any:
        """The body as the handler's `data`, with no coercion between types."""
        wanted = self.route_handler.parsed_fn_signature.parameters["data"].annotation
        packed = UPLOAD_HEADER in self.headers
        return await self.compute(lambda body: _read_as(wanted, body, packed), await self.body())

    async def compute(self, work: Callable[[Any], R], value: Any) -> R:
        """Run work whose cost grows with the body: in a thread if that is large."""
        try:
            if len(await self.body()) > _LARGE:
                self.scope["state"]["large"] = True
                return await asyncio.to_thread(work, value)
            return work(value)
        except ApiError:
            if "unconfirmed_key" in self.scope["state"]:  # a revoked key is told only that
                await self.confirm_key()
            raise

    @property
    def idempotency_key(self) -> str | None:
        return self.headers.get("idempotency-key", "").strip() or None

    async def _repeatable(self) -> Repeatable | None:
        """With an Idempotency-Key, or when ending a leg, a repeat gets the first result."""
        key = self.idempotency_key if "auth" in self.scope else None
        if key is None and not self.route_handler.opt.get("ends_leg"):
            return None
        digest = hashlib.sha256(encode([self.method, self.scope["path"]]))
        digest.update(await self.body())
        return Repeatable(
            secret=self.scope["auth"],
            key=key or digest.hexdigest(),
            digest=digest.digest(),
            subject=self.path_params.get("run_id") or self.path_params.get("session_id"),
        )

    async def _with_db(
        self, work: Callable[[Db], Awaitable[R]], repeatable: Repeatable | None
    ) -> R:
        try:
            async with self.service.traffic, self.service.store.connect(self.caller) as db:
                db.unconfirmed_key = self.scope["state"].get("unconfirmed_key")
                db.repeatable = repeatable
                db.is_heavy = "large" in self.scope["state"]
                return await work(db)
        except ApiError as error:
            if error.code == "unauthorized":
                self.service.auth_throttle.known.pop(db.unconfirmed_key or b"", None)
            raise

    async def read(self, work: Work[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """For work whose result is not kept for a repeat."""
        return await self._with_db(lambda db: work(db, *args, **kwargs), None)

    async def read_shared(self, work: Work[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """For a read that gives the same to all who are the same caller.

        Do not change its result.
        """
        question = (work, repr((self.caller, args, kwargs)))
        return await self.service.sharing.together(
            question, None, lambda _: self.read(work, *args, **kwargs)
        )

    async def write(self, work: Work[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """For work that loads, decides and saves."""
        return await self._with_db(lambda db: work(db, *args, **kwargs), await self._repeatable())

    async def transact(self, work: Work[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """For work on keys, rules and webhooks, which needs a transaction around it."""
        return await self.write(transact, lambda db: work(db, *args, **kwargs))

    async def poll(
        self,
        seconds: float,
        look: Callable[[], Awaitable[R]],
        enough: Callable[[R], object],
        wants: Callable[[Object], bool],
        exclusive: bool = False,
    ) -> R:
        """Look until the result is enough or time is up, holding no connection in between."""
        if not seconds:
            return await look()
        waker = self.service.waker
        deadline = time.monotonic() + seconds
        with waker.waiter(wants, exclusive) as waiter:
            result = await look()
            if enough(result):
                return result
            self.scope["state"]["waited"] = True
            gone = asyncio.create_task(self._disconnect())
            gone.add_done_callback(lambda _: waiter.woken.set())
            try:
                while (
                    not enough(result)
                    and not waker.draining
                    and (left := deadline - time.monotonic()) > 0
                ):
                    await waiter.sleep(min(left, waker.poll_seconds))
                    # A run leased to nobody would wait out its lease.
                    if gone.done() or waker.draining:
                        break
                    # The key may have been revoked meanwhile.
                    await self.scope["state"]["identify"](self)
                    result = await look()
                return result
            finally:
                gone.cancel()

    async def _disconnect(self) -> None:
        while (await self.receive())["type"] != "http.disconnect":
            pass


def moment(name: str, text: str | None) -> datetime | None:
    if not text:
        return None
    try:
        value = datetime.fromisoformat(text.strip().upper())
        if value.tzinfo or len(text.strip()) == len("2026-01-15"):
            return value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise ApiError(
        "invalid_request",
        f"`{name}` must be a date, or a time with its offset, as in 2026-01-15T09:30Z.",
    )


def _read_as(wanted: Any, body: bytes, packed: bool) -> Any:
    try:
        value = from_envelope(parse(body)) if packed else parse(body)
        return msgspec.convert(value, wanted)
    except TooManyItems as error:
        raise ApiError("too_large", f"The body is too large: {error}.") from None
    except OverflowError:
        limit = MAX_EXPANDED_BYTES // 2**20
        raise ApiError(
            "too_large", f"Unpacked, the body is beyond the limit of {limit} MB."
        ) from None
    except msgspec.ValidationError as error:
        cause = _plainly(str(error), value)
        raise ApiError("invalid_request", f"The body is not valid: {cause}.") from None
    except ValueError as error:
        raise ApiError("invalid_request", f"The body cannot be read as JSON: {error}.") from None


def _plainly(message: str, body: Any) -> str:
    if message.startswith("Expected `str` matching regex"):
        slash = ", no slash" if "[^/" in message else ""
        message = (
            f"{message.rpartition(' - at ')[2]} must have no control character{slash} and no "
            "space at either end"
        )
    # An entry of a list is easier to find by its name than by its number.
    if (place := re.search(r"`\$\.(\w+)\[(\d+)\][^`]*`[^`]*$", message)) and isinstance(
        entries := member(body, place[1]), list
    ):
        name = member(dict(enumerate(entries)).get(int(place[2])), "name")
        message += f" (in {name!r})" if name else ""
    return message
