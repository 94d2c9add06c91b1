"""An identity provider and Slack, on loopback, written from their docs."""

import itertools
import re
import time
from contextlib import asynccontextmanager

import httpx2
from aiohttp import web
from joserfc import jwt
from joserfc.jwk import ECKey

from tests.support.server import eventually


@asynccontextmanager
async def serving(routes):
    app = web.Application()
    app.add_routes(routes)
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


class IdentityProvider:
    """Issues whatever token a test wants."""

    def __init__(self):
        self.rotate()
        self.tokens = {}
        self.is_away = False
        self.routes = [web.route("*", "/{path:.*}", self._answer)]

    def rotate(self):
        self.key = ECKey.generate_key("P-256", auto_kid=True)

    @property
    def settings(self):
        return {"oidc_issuer": self.url, "oidc_client_id": "sayso", "oidc_client_secret": "secret"}

    async def _answer(self, request):
        if self.is_away:
            return web.Response(status=503)
        if request.path == "/jwks":
            return web.json_response({"keys": [self.key.as_dict(private=False)]})
        if request.path == "/token":
            return web.json_response({"id_token": self.tokens.pop((await request.post())["code"])})
        endpoints = {
            "authorization_endpoint": "/auth",
            "token_endpoint": "/token",
            "jwks_uri": "/jwks",
        }
        return web.json_response(
            {"issuer": self.url} | {name: self.url + path for name, path in endpoints.items()}
        )

    async def begin(self, browser, url, **query):
        """What the provider is asked."""
        answer = await browser.get(f"{url}/signin/sso", params=query)
        return httpx2.URL(answer.headers["location"]).params

    async def sign_in(self, browser, url, *, asked=None, state=None, sign=None, **claims):
        """The answer to the callback, for a token with these claims. None leaves one out."""
        asked = asked or await self.begin(browser, url)
        now = int(time.time())
        usual = {
            "iss": self.url,
            "aud": "sayso",
            "sub": "1",
            "iat": now,
            "exp": now + 60,
            "nonce": asked["nonce"],
        }
        usual |= {"email": "first@example.com", "email_verified": True}
        payload = {name: value for name, value in (usual | claims).items() if value is not None}
        header = {"alg": "ES256", "kid": self.key.kid}
        self.tokens["code"] = (
            sign(header, payload) if sign else jwt.encode(header, payload, self.key)
        )
        return await browser.get(
            f"{url}/signin/callback", params={"code": "code", "state": state or asked["state"]}
        )


class Visitor:
    """A browser that has signed in."""

    def __init__(self, http, url, status):
        self.http, self.url, self.status = http, url, status

    async def approve(self, run):
        approval = run["approvals"][0]
        page = (await self.http.get(f"{self.url}/approvals/{approval['id']}")).text
        form = {
            "csrf": re.search(r'name="csrf" value="(\w+)"', page)[1],
            "call": f"{approval['id']}:{approval['digest']}",
            "action": "approve",
        }
        return await self.http.post(f"{self.url}/decide", data=form)


class Slack:
    """The Web API methods that Sayso uses, and Socket Mode.

    User U1 has the address u1@example.com.
    """

    def __init__(self):
        self.messages = {}
        self.notices = []
        self.forms = []
        self.acknowledged = set()
        self.sockets = []
        # By method: statuses for its next requests.
        self.failures = {}
        # Methods whose scope the app lacks.
        self.out_of_scope = set()
        self._numbers = itertools.count(1)
        self.routes = [web.route("*", "/api/{method}", self._call), web.get("/link", self._link)]

    @property
    def settings(self):
        tokens = {"slack_bot_token": "xoxb-CANARY", "slack_app_token": "xapp-CANARY"}
        return {**tokens, "slack_api_url": f"{self.url}/api", "slack_channel": "approvals"}

    async def _call(self, request):
        method = request.match_info["method"]
        if failures := self.failures.get(method):
            body = {"ok": False, "error": "ratelimited"}
            return web.json_response(body, status=failures.pop(0), headers={"Retry-After": "1"})
        if not request.headers["authorization"].endswith("-CANARY"):
            return web.json_response({"ok": False, "error": "invalid_auth"})
        if method in self.out_of_scope:
            return web.json_response({"ok": False, "error": "missing_scope"})
        is_json = request.content_type == "application/json"
        given = {**request.query, **(await request.json() if is_json else await request.post())}
        return web.json_response({"ok": True, **(self._result(method, given) or {})})

    def _result(self, method, given):
        match method:
            case "auth.test":
                return {"team_id": "T1"}
            case "apps.connections.open":
                return {"url": f"{self.url.replace('http', 'ws')}/link"}
            case "users.info":
                user, _, team = given["user"].partition(":")
                return {
                    "user": {"team_id": team or "T1", "profile": {"email": f"{user}@example.com"}}
                }
            case "chat.postMessage" if given["channel"] == "gone":
                return {"ok": False, "error": "channel_not_found"}
            case "chat.postMessage":
                ts = f"{next(self._numbers)}.0"
                self.messages[ts] = given
                return {"channel": "C1", "ts": ts}
            case "chat.update":
                self.messages[given["ts"]] |= {"text": given["text"], "blocks": given["blocks"]}
            case "chat.postEphemeral":
                self.notices.append(given)
            case "views.open":
                self.forms.append(given["view"])
        return None

    async def _link(self, request):
        if failures := self.failures.get("link"):
            return web.Response(status=failures.pop(0))
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self.sockets.append(socket)
        async for message in socket:
            self.acknowledged.add(message.json()["envelope_id"])
        self.sockets.remove(socket)
        return socket

    async def send(self, payload):
        """To every replica, as repeats of one event."""
        for socket in self.sockets:
            envelope_id = str(next(self._numbers))
            await socket.send_json(
                {"type": "interactive", "envelope_id": envelope_id, "payload": payload}
            )
            await eventually(lambda envelope_id=envelope_id: envelope_id in self.acknowledged)

    def click(self, user, button):
        action = {**button, "action_ts": f"{next(self._numbers)}.0"}
        return self.send(
            {
                "type": "block_actions",
                "user": {"id": user},
                "channel": {"id": "C1"},
                "trigger_id": "t",
                "actions": [action],
            }
        )

    def submit(self, user, reason):
        state = {"values": {"reason": {"reason": {"type": "plain_text_input", "value": reason}}}}
        return self.send(
            {
                "type": "view_submission",
                "user": {"id": user},
                "view": {**self.forms[-1], "id": "V1", "state": state},
            }
        )
