"""Who gets in by single sign-on, and as what. Nobody does by default."""

import re

from sayso.domain.caller import Caller
from sayso.errors import SaysoError
from sayso.settings import Settings
from sayso.text import fold


def _entries(text: str) -> list[str]:
    return [each.strip() for each in text.split(",") if each.strip()]


class Admission:
    def __init__(self, settings: Settings) -> None:
        self._admins = _entries(settings.oidc_admins)
        self._reviewers = _entries(settings.oidc_reviewers)
        if not self._admins and not self._reviewers:
            raise SaysoError(
                "Nobody could sign in. List groups, addresses or @domains in SAYSO_OIDC_REVIEWERS "
                "or SAYSO_OIDC_ADMINS."
            )
        self._agents: list[tuple[str, list[str]]] = []
        for part in filter(str.strip, settings.oidc_agents.split(";")):
            who, _, agents = part.partition("=")
            if not who.strip() or not _entries(agents):
                raise SaysoError(
                    'Write SAYSO_OIDC_AGENTS as in "finance=payments,refunds; leads=*".'
                )
            self._agents.append((who.strip(), _entries(agents)))
        for entry in (*self._admins, *self._reviewers, *(who for who, _ in self._agents)):
            if "@" in entry and not re.fullmatch(r"[!-?A-~]*@[\w.-]+", entry, re.ASCII):
                raise SaysoError(
                    f"{entry!r} in SAYSO_OIDC_REVIEWERS, SAYSO_OIDC_ADMINS or SAYSO_OIDC_AGENTS "
                    "is not one ASCII address or @domain. Put commas between entries."
                )

    def caller(self, address: str, domain: str | None, groups: list[str]) -> Caller | None:
        """`domain` is the one that the provider vouches for."""
        groups = sorted({fold(each) for each in groups})

        def matches(entry: str) -> bool:
            # A group that is named like an address does not pass for that address.
            return fold(entry) in ((address, f"@{domain}") if "@" in entry else groups)

        if any(map(matches, self._admins)):
            return Caller(name=address, role="admin", groups=groups, via="sso")
        if not any(map(matches, self._reviewers)):
            return None
        agents = sorted({name for who, names in self._agents if matches(who) for name in names})
        is_limited = self._agents and "*" not in agents
        return Caller(
            name=address,
            role="reviewer",
            groups=groups,
            agents=agents if is_limited else None,
            via="sso",
        )
