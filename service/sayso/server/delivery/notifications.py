"""Short messages for people, through Apprise."""

import asyncio
import hashlib
import logging
import re
from typing import Any

from sayso.errors import SaysoError
from sayso.server.delivery.destinations import slow_calls
from sayso.wire.approvals import Approval
from sayso.wire.events import Event


class NotSent(Exception):
    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


def inert(name: str) -> str:
    """Only letters, digits and single joiners: no chat reads that as markup, link or mention."""
    words = re.findall(r"[^\W_]+(?:[_-][^\W_]+)*", name)
    text = " ".join(words)
    return (text if len(text) <= 60 else f"{text[:60]}…") or "(unnamed)"


def waits_for_staff(approval: Approval) -> bool:
    return approval.status == "pending" and not approval.confirm


def message(event: Event, base_url: str) -> tuple[str, str]:
    """A title and a body. Arguments are left out: they belong behind the sign-in."""
    data = event.data
    if event.type == "approval.requested":
        asks = f"{inert(data['agent'])} asks to run {inert(data['tool'])}."
        return "Approval needed", f"Agent {asks}\n{base_url}/approvals/{data['approval_id']}"
    if event.type == "approval.escalated":
        groups = ", ".join(map(inert, data["groups"]))
        waits = (
            f"A call to {inert(data['tool'])} has waited too long, and is now open to: {groups}."
        )
        return "Approval escalated", f"{waits}\n{base_url}/approvals/{data['approval_id']}"
    if event.type == "run.stuck":
        stuck = (
            f"A run of {inert(data['agent'])} needs a person: {data['reason'].replace('_', ' ')}."
        )
        return "Run stuck", f"{stuck}\n{base_url}/runs/{data['run_id']}"
    return "Sayso test", f"Notifications work.\n{base_url}/"


class NotYet(Exception):
    """A rate limit, which is no failure."""

    def __init__(self, *, seconds: float) -> None:
        self.seconds = seconds


class Notifiers:
    """The URLs in SAYSO_NOTIFY, each under an id that does not give it away."""

    def __init__(self, urls: str) -> None:
        self._by_id: dict[str, Any] = {}
        self.services: dict[str, str] = {}
        for number, url in enumerate(
            filter(None, re.split(r"[\s,]*\s[\s,]*|,(?=\w+://)", urls)), 1
        ):
            try:
                import apprise
            except ImportError:
                raise SaysoError(
                    'SAYSO_NOTIFY needs Apprise. Install Sayso with its extra: "sayso[notify]".'
                ) from None
            logging.getLogger("apprise").disabled = True  # its messages quote the URL
            id = f"ntf_{hashlib.sha256(url.encode()).hexdigest()[:16]}"
            self._by_id[id] = apprise.Apprise()
            if not self._by_id[id].add(url):
                raise SaysoError(
                    f"URL number {number} in SAYSO_NOTIFY is not one that Apprise understands."
                )
            self.services[id] = f"{url.partition('://')[0]}://…"

    async def send(self, id: str, title: str, body: str) -> bool:
        def notify() -> bool:
            return bool(self._by_id[id].notify(body, title, body_format="text"))

        return await asyncio.get_running_loop().run_in_executor(slow_calls, notify)
