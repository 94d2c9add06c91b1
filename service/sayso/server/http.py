"""The request and response classes that keep the route handlers thin."""

import asyncio
import hashlib
import re
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from litestar import Request, Response

from sayso.domain.caller import Caller
from sayso.domain.sessions.session import SessionName
from sayso.errors import ApiError, unknown_key
from sayso.server.bodies import read_as
from sayso.server.replica import Service
from sayso.store.content import uploads
from sayso.store.core.perform import transact
from sayso.store.db.connection import Compute, Db, Repeatable, in_place
from sayso.store.identity import keys
from sayso.wire.base import encode
from sayso.wire.holds import Hold
from sayso.wire.large_values import UPLOAD_HEADER

P = ParamSpec("P")
R = TypeVar("R")
Work = Callable[Concatenate[Db, P], Awaitable[R]]


Authenticate = Callable[[Db, set[bytes]], Awaitable[dict[bytes, Caller]]]
# For a route that many clients wait on at once. Their keys are checked together.
WATCHES = {"watches": True}
# For a route at which the same body twice is one request, even with no Idempotency-Key.
ONCE_FOR_A_BODY = {"once_for_a_body": True}
_LARGE = 256 * 1024


@dataclass
class Progress:
    """What has been learned about one request so far."""

    # How its guard found the caller.
    identify: Callable[["Http"], Awaitable[None]] | None = None
    # The hash of a key that was taken from memory. The request's first statement checks it.
    unconfirmed_key: bytes | None = None
    uploaded: bytes | None = None
    compute: Compute = in_place
    waited: bool = False
    # Of a person who is signed in.
    cookie: str = ""
    # The session that the address names.
    session: str | None = None
    # For the inbox's banner.
    holds: list[Hold] = field(default_factory=list)

    @staticmethod
    def of(scope: Any) -> "Progress":
        state = scope["state"]
        if "progress" not in state:
            state["progress"] = Progress()
        return cast(Progress, state["progress"])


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

    @property
    def progress(self) -> Progress:
        return Progress.of(self.scope)

    def session_named(self, name: str, tenant: str | None) -> SessionName:
        session = SessionName.meant(name, tenant, self.caller)
        self.progress.session = session.as_text
        return session

    async def identify_again(self) -> None:
        """After a wait, during which the key may have been revoked."""
        assert self.progress.identify is not None
        await self.progress.identify(self)

    async def read_with_current_rights(self, look: Callable[[], Awaitable[R]]) -> R:
        """For a watcher's read, which waits for its turn. The rights are checked after it."""
        while True:
            read_as = self.caller
            found = await look()
            await self.identify_again()
            if self.caller == read_as:
                return found

    async def owner_of(self, authenticate: Authenticate, secret_hash: bytes) -> Caller | None:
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
        caller = await self.owner_of(keys.authenticate, key_hash)
        self.service.auth_throttle.note(address, key_hash, caller)
        return caller

    async def confirm_key(self) -> None:
        if (caller := await self.look_up(self.scope["auth"])) is None:
            raise unknown_key()
        self.scope["user"] = caller
        self.progress.unconfirmed_key = None

    async def body(self) -> bytes:
        """No body reads as an empty object, so that its missing fields are named."""
        if upload := self.headers.get(UPLOAD_HEADER):
            return await self._uploaded(upload)
        return await super().body() or b"{}"

    async def _uploaded(self, header: str) -> bytes:
        if self.progress.uploaded is None:
            named = re.fullmatch(r"([\w-]{1,64});\s*parts=([0-9]{1,3})", header.strip())
            if named is None or "auth" not in self.scope:
                raise ApiError("invalid_request", "Write Sayso-Upload as `ID; parts=COUNT`.")
            await self.confirm_key()
            self.progress.uploaded = await self.read(uploads.take, named[1], int(named[2]))
        return self.progress.uploaded

    async def json(self) -> Any:
        """The body as the handler's `data`, with no coercion between types."""
        wanted = self.route_handler.parsed_fn_signature.parameters["data"].annotation
        packed = UPLOAD_HEADER in self.headers
        return await self.compute(lambda body: read_as(wanted, body, packed), await self.body())

    async def compute(self, work: Callable[[Any], R], value: Any) -> R:
        """Run work whose cost grows with the body: in a thread if that is large."""
        try:
            if len(await self.body()) > _LARGE:
                self.progress.compute = asyncio.to_thread
            return await self.progress.compute(lambda: work(value))
        except ApiError:
            if self.progress.unconfirmed_key:  # a revoked key is told only that
                await self.confirm_key()
            raise

    @property
    def idempotency_key(self) -> str | None:
        return self.headers.get("idempotency-key", "").strip() or None

    async def _repeatable(self) -> Repeatable | None:
        """None unless a repeat of this request is to get the first result."""
        key = self.idempotency_key if "auth" in self.scope else None
        if key is None and not self.route_handler.opt.get("once_for_a_body"):
            return None
        digest = hashlib.sha256(encode([self.method, self.scope["path"]]))
        digest.update(self.scope["query_string"])
        digest.update(await self.body())
        return Repeatable(
            secret=self.scope.get("auth") or self.progress.cookie,
            key=key or digest.hexdigest(),
            digest=digest.digest(),
            subject=self.path_params.get("run_id")
            or self.path_params.get("approval_id")
            or self.progress.session,
        )

    async def _with_db(
        self, work: Callable[[Db], Awaitable[R]], repeatable: Repeatable | None
    ) -> R:
        try:
            async with self.service.traffic, self.service.store.connect(self.caller) as db:
                db.unconfirmed_key = self.progress.unconfirmed_key
                db.repeatable = repeatable
                db.compute = self.progress.compute
                return await work(db)
        except ApiError:
            if not self.progress.unconfirmed_key:
                raise
            remembered = self.caller
            await self.confirm_key()
            if self.caller == remembered:
                raise
        return await self._with_db(work, repeatable)  # the key's rights have been changed

    async def read(self, work: Work[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """For work whose result is not kept for a repeat."""
        return await self._with_db(lambda db: work(db, *args, **kwargs), None)

    async def read_shared(self, work: Work[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """For a read that gives the same to all who are the same caller.

        Do not change its result.
        """

        async def read_in_turn(_: object) -> R:
            async with self.service.turns.for_watching:
                return await self.read(work, *args, **kwargs)

        question = (work, repr((self.caller, args, kwargs)))
        return await self.service.sharing.together(question, None, read_in_turn)

    async def write(self, work: Work[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """For work that loads, decides and saves."""
        repeatable = await self._repeatable()
        turns = self.service.turns
        async with turns.for_writing(self.scope["path"]) if self.path_params else nullcontext():
            return await self._with_db(lambda db: work(db, *args, **kwargs), repeatable)

    async def transact(self, work: Work[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """For work of several statements, which needs a transaction around it."""
        return await self.write(transact, lambda db: work(db, *args, **kwargs))
