import json
import ssl

from standardwebhooks import Webhook

from sayso.demo.loopback import Loopback


class Consumer(Loopback):
    """A webhook endpoint. `reply` gives the status, or status and headers, for each request."""

    def __init__(self, reply=lambda: 204, certificate=None):
        super().__init__(self._receive)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(context)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
            self.url = f"https://localhost:{self._server.server_port}"
        self.reply, self.requests, self.accepted = reply, [], []

    def _receive(self, path, headers, body):
        self.requests.append((headers, body))
        answer = self.reply()
        status, extra = answer if isinstance(answer, tuple) else (answer, {})
        if status < 300:
            self.accepted.append((headers, body))
        return status, extra, b""

    async def subscribe(self, service, **fields):
        hook = await service.admin.post(
            "/v1/webhooks", {"url": self.url, "events": ["run.paused"], **fields}
        )
        self.secret, self.id, self.path = hook["secret"], hook["id"], f"/v1/webhooks/{hook['id']}"
        return self

    def verified(self):
        """The accepted events, checked by the reference verifier."""
        return [Webhook(self.secret).verify(body, headers) for headers, body in list(self.accepted)]

    def bodies(self):
        return [json.loads(body) for _, body in self.accepted]
