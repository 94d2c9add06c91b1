"""Who gets in by single sign-on, and as what. Nobody does by default."""

import re
from collections.abc import Callable
from itertools import chain

from sayso.domain.caller import Caller
from sayso.errors import SaysoError
from sayso.settings import Settings
from sayso.text import fold, folded
from sayso.wire.keys import Role


def _entries(text: str) -> list[str]:
    return [each.strip() for each in text.split(",") if each.strip()]


class _Limits:
    """Which agents, or which tenants, people get. With no entry at all, there is no limit."""

    def __init__(self, setting: str, text: str, example: str) -> None:
        self.entries: list[tuple[str, list[str]]] = []
        for part in filter(str.strip, text.split(";")):
            who, _, names = part.partition("=")
            if not who.strip() or not _entries(names) or "=" in names:
                raise SaysoError(f'Write {setting} with semicolons, as in "{example}".')
            self.entries.append((who.strip(), _entries(names)))

    def of(self, matches: Callable[[str], bool]) -> list[str] | None:
        found = sorted({name for who, names in self.entries if matches(who) for name in names})
        return found if self.entries and "*" not in found else None


class Admission:
    def __init__(self, settings: Settings) -> None:
        # The first role that has an entry for someone is theirs.
        self._roles: dict[Role, list[str]] = {
            "admin": _entries(settings.oidc_admins),
            "reviewer": _entries(settings.oidc_reviewers),
            "auditor": _entries(settings.oidc_auditors),
        }
        if not any(self._roles.values()):
            raise SaysoError(
                "Nobody could sign in. List groups, addresses or @domains in SAYSO_OIDC_REVIEWERS "
                "or SAYSO_OIDC_ADMINS."
            )
        self._agents = _Limits(
            "SAYSO_OIDC_AGENTS", settings.oidc_agents, "finance=payments,refunds; leads=*"
        )
        self._tenants = _Limits(
            "SAYSO_OIDC_TENANTS", settings.oidc_tenants, "@acme.example=acme; support=*"
        )
        limited = [who for who, _ in (*self._agents.entries, *self._tenants.entries)]
        for entry in chain(limited, *self._roles.values()):
            if "@" in entry and not re.fullmatch(r"[!-?A-~]*@[\w.-]+", entry, re.ASCII):
                raise SaysoError(
                    f"{entry!r} in a SAYSO_OIDC_ setting is not one ASCII address or @domain. "
                    "Put commas between entries."
                )

    def caller(self, address: str, domain: str | None, groups: list[str]) -> Caller | None:
        """`domain` is the one that the provider vouches for."""
        groups = sorted({fold(each) for each in groups})

        def matches(entry: str) -> bool:
            # A group that is named like an address does not pass for that address.
            return fold(entry) in ((address, f"@{domain}") if "@" in entry else groups)

        roles = (role for role, entries in self._roles.items() if any(map(matches, entries)))
        if (role := next(roles, None)) is None:
            return None
        if role == "admin":
            return Caller(name=address, role=role, groups=groups, via="sso")
        return Caller(
            name=address,
            role=role,
            groups=groups,
            agents=self._agents.of(matches),
            tenants=folded(self._tenants.of(matches)),
            via="sso",
        )
