"""Signing in through the identity provider: which person an account is, and who has an address."""

from msgspec import Struct

from sayso.domain.caller import Caller
from sayso.errors import ApiError
from sayso.store.db.connection import Db, new_id
from sayso.store.db.statement import Statement
from sayso.store.identity import sign_ins
from sayso.wire.events import PersonData


class Account(Struct, frozen=True, kw_only=True):
    """All that the provider promises never to change or to give to somebody else."""

    issuer: str
    subject: str


class _Known(Struct):
    id: str
    issuer: str | None
    subject: str | None
    disabled: bool

    def has(self, account: Account) -> bool:
        return (self.issuer, self.subject) == (account.issuer, account.subject)


_KNOWN = Statement(
    "the people with an account or an address",
    """SELECT id, issuer, subject, disabled FROM people
       WHERE (issuer, subject) = (:issuer, :subject) OR (name = :name AND has_name)
       ORDER BY id FOR UPDATE""",
)
_TAKE_ADDRESS_FROM = Statement(
    "take an address from its earlier holder",
    """WITH ended AS (DELETE FROM sign_ins WHERE person = :id AND expires_at > now())
       UPDATE people SET has_name = false, role = NULL, groups = '{}', agents = NULL, tenants = NULL
       WHERE id = :id""",
)
# Their votes go too. One that was void stays so, and a second vote on a call no longer counts.
_MERGE = Statement(
    "give a key's holder to an account",
    """WITH moved_keys AS (UPDATE api_keys SET person = :into WHERE person = :id),
       ended AS (DELETE FROM sign_ins WHERE person = :id),
       theirs AS (
           SELECT approval_id, EXISTS (
               SELECT FROM votes WHERE approval_id = v.approval_id AND person = :into) AS is_second,
               created_at < (SELECT last_disabled_at FROM people WHERE id = :id) AS is_void,
               (SELECT status = 'pending' FROM approvals WHERE id = approval_id) AS is_open
           FROM votes v WHERE person = :id),
       moved_votes AS (
           UPDATE votes SET person = CASE WHEN NOT is_second THEN :into END,
               outdated = outdated OR (is_open AND (is_second OR is_void IS TRUE))
           FROM theirs WHERE votes.approval_id = theirs.approval_id AND person = :id)
       DELETE FROM people WHERE id = :id""",
)
_NOTE_SIGN_IN = Statement(
    "note a sign-in",
    """INSERT INTO people (id, name, names, issuer, subject, role, groups, agents, tenants,
                           last_sign_in_at)
       VALUES (:id, :name, ARRAY[:name], :issuer, :subject, :role, :groups, :agents, :tenants,
               now())
       ON CONFLICT (id) DO UPDATE SET name = :name, has_name = true,
           names = array_remove(people.names, :name) || :name::text, issuer = :issuer,
           subject = :subject, role = :role, groups = :groups, agents = :agents,
           tenants = :tenants, last_sign_in_at = now()""",
)
_NOTE_REFUSAL = Statement(
    "note a refused sign-in",
    """UPDATE people SET role = NULL, groups = '{}', agents = NULL, tenants = NULL
       WHERE (issuer, subject) = (:issuer, :subject)
          OR (name = :name AND has_name AND subject IS NULL)""",
)


async def sign_in(db: Db, account: Account, standing: Caller) -> str:
    """Gives the cookie. `standing` has the account's address as its name."""
    address = standing.name
    known = await db.rows(
        _Known, _KNOWN, issuer=account.issuer, subject=account.subject, name=address
    )
    own = next((each for each in known if each.has(account)), None)
    other = next((each for each in known if each is not own), None)
    # Somebody who is known only by this address, as by a key's name, is this account's owner.
    linked = other if other and other.subject is None else None
    if any(each and each.disabled for each in (own, linked)):
        raise ApiError("forbidden", f"{address} has been disabled here. Ask an admin.")
    if own and linked:
        await db.execute(_MERGE, id=linked.id, into=own.id)
    elif other and not linked:
        await db.execute(_TAKE_ADDRESS_FROM, id=other.id)
    person = own or linked
    person_id = person.id if person else new_id("per")
    await db.execute(
        _NOTE_SIGN_IN,
        id=person_id,
        name=address,
        issuer=account.issuer,
        subject=account.subject,
        role=standing.role,
        groups=standing.groups,
        agents=standing.agents,
        tenants=standing.tenants,
    )
    db.announce("person.signed_in", PersonData(address, person=person_id))
    return await sign_ins.create_for(db, person_id)


async def note_refusal(db: Db, account: Account, address: str) -> None:
    """What an earlier sign-in allowed no longer counts, in a browser or in Slack."""
    await db.execute(_NOTE_REFUSAL, issuer=account.issuer, subject=account.subject, name=address)
