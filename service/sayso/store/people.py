"""People: one name and one vote, whether they come with a key, by single sign-on or from Slack."""

from msgspec.structs import replace

from sayso.domain.caller import Caller
from sayso.errors import ApiError, not_found
from sayso.store import sign_ins
from sayso.store.connection import Db
from sayso.store.listing import Listing, Window, without_cursor
from sayso.store.statement import Statement
from sayso.text import fold
from sayso.wire.base import Page
from sayso.wire.events import KeyData
from sayso.wire.keys import Person
from sayso.wire.policy import Rule

_LIST = Listing(
    name="list people",
    columns="""name, role, groups, agents, last_sign_in_at, disabled, EXISTS (
        SELECT FROM api_keys WHERE folded = people.name AND revoked_at IS NULL) AS has_key""",
    source="people",
    filters={"name": "name = :name"},
)
_NOTE_SIGN_IN = Statement(
    "note a sign-in",
    """INSERT INTO people (name, role, groups, agents, last_sign_in_at)
       VALUES (:name, :role, :groups, :agents, now())
       ON CONFLICT (name) DO UPDATE SET role = :role, groups = :groups, agents = :agents,
           last_sign_in_at = now() WHERE NOT people.disabled RETURNING true""",
)
_NOTE_REFUSAL = Statement(
    "note a refused sign-in",
    "UPDATE people SET role = NULL, groups = '{}', agents = NULL WHERE name = :name",
)
_SET_DISABLED = Statement(
    "disable or enable a person",
    """UPDATE people SET disabled = :disabled,
           last_disabled_at = CASE WHEN :disabled THEN clock_timestamp() ELSE last_disabled_at END
       WHERE name = :name AND disabled <> :disabled RETURNING true""",
)
_BY_ADDRESS = Statement(
    "the person at an address",
    """SELECT name, role, groups, agents FROM (
           SELECT name, role, groups, agents, 1 AS preference FROM people
           WHERE name = :name AND role IS NOT NULL AND NOT disabled
           UNION ALL
           SELECT name, role, groups, agents, 2 FROM working_keys
           WHERE folded = :name AND role IN ('reviewer', 'admin')) AS ways
       ORDER BY preference LIMIT 1""",
)
_KEYS_WITHOUT_ADDRESS = Statement(
    "reviewer keys whose name is no address",
    """SELECT name, groups FROM working_keys
       WHERE folded > '' AND is_current
         AND role IN ('reviewer', 'admin') AND name NOT LIKE '%@%'""",
)


async def search(db: Db, window: Window, *, name: str | None = None) -> Page[Person]:
    found = await _LIST.page(db, window, name=name)
    return Page([Person(**without_cursor(record)) for record in found.records], found.next_cursor)


async def sign_in(db: Db, person: Caller) -> str:
    """Gives the cookie."""
    noted = await db.value(
        _NOTE_SIGN_IN,
        name=person.name,
        role=person.role,
        groups=person.groups,
        agents=person.agents,
    )
    if not noted:
        raise ApiError("forbidden", f"{person.name} has been disabled here. Ask an admin.")
    db.announce("person.signed_in", KeyData(person.name))
    return await sign_ins.create_for(db, person)


async def note_refusal(db: Db, name: str) -> None:
    """What an earlier sign-in allowed no longer counts in Slack."""
    await db.execute(_NOTE_REFUSAL, name=name)


async def set_disabled(db: Db, name: str, disabled: bool) -> Person:
    name = fold(name)
    if disabled and name == fold(db.caller.name):
        raise ApiError(
            "forbidden", "You would lock yourself out. Ask another admin to disable you."
        )
    if await db.value(_SET_DISABLED, name=name, disabled=disabled):
        await sign_ins.end_all(db, name)
        db.announce("person.disabled" if disabled else "person.enabled", KeyData(name))
    for person in (await search(db, Window(), name=name)).items:
        return person
    raise not_found("person", name)


async def in_slack(db: Db, address: str) -> Caller | None:
    """With the standing of their last sign-in, or else of the key that has their address."""
    found = await db.row(Caller, _BY_ADDRESS, name=fold(address)) if address.isascii() else None
    return found and replace(found, via="slack")


async def double_vote_warnings(db: Db, rules: list[Rule]) -> list[str]:
    """A key whose name is no address cannot be told from its holder's sign-in."""
    if not db.settings.oidc_issuer:
        return []
    keys = await db.rows(Caller, _KEYS_WITHOUT_ADDRESS)
    found = []
    for rule in rules:
        groups = {fold(each) for each in rule.groups}
        names = [key.name for key in keys if not groups or groups & set(key.groups)]
        ways = set(rule.via or ("key", "sso"))
        if rule.quorum > 1 and names and "key" in ways and len(ways) > 1:
            found.append(
                f"Rule {rule.name!r}: whoever holds the key {names[0]!r} and also signs in has two "
                "votes. Name keys by their holder's address, or set `via: [sso]`."
            )
    return found
