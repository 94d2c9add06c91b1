"""What a run and its calls can be found by, as hashes that reveal no value.

The hashes have a secret of their own, which is stored like content. So they need not be made anew
when the encryption key changes.
"""

import hmac
from dataclasses import dataclass
from typing import Literal

from sayso.text import fold
from sayso.wire.base import Object, encode, flattened

Subject = Literal["run", "call"]


@dataclass(frozen=True, kw_only=True)
class Terms:
    """`lasting` terms outlive the erasure of the run, as its requester and session do."""

    lasting: list[bytes]
    content: list[bytes]

    def __bool__(self) -> bool:
        return bool(self.lasting or self.content)


@dataclass(frozen=True)
class Hasher:
    secret: bytes
    subject: Subject

    def _hash(self, *parts: str) -> bytes:
        return hmac.digest(self.secret, encode([self.subject, *parts]), "sha256")[:16]

    def requester(self, name: str) -> bytes:
        return self._hash("requester", fold(name))

    def session(self, session_id: str) -> bytes:
        return self._hash("session", session_id)

    def metadata(self, key: str, value: str) -> bytes:
        return self._hash("metadata", fold(key), fold(value))

    def anywhere(self, value: str) -> bytes:
        """For a run's requester, its session, or any value of its metadata."""
        return self._hash("anywhere", fold(value))

    def terms(self, *, requested_by: str | None, session_id: str | None, metadata: Object) -> Terms:
        pairs = list(flattened(metadata))
        lasting = {self.requester(requested_by)} if requested_by else set()
        content = {self.metadata(key, value) for key, value in pairs}
        if self.subject == "run":
            lasting |= {self.anywhere(name) for name in (requested_by, session_id) if name}
            content |= {self.anywhere(value) for _, value in pairs}
        elif session_id:
            lasting.add(self.session(session_id))
        return Terms(lasting=list(lasting), content=list(content - lasting))
