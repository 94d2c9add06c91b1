"""People: one vote each, whether they come with a key, by single sign-on or from Slack."""

from sayso.domain.caller import Caller
from sayso.errors import ApiError, not_found
from sayso.store.core import holds
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.store.identity import sign_ins
from sayso.store.identity.keys import HOLDER
from sayso.store.queries.listing import Equals, Listing, Window, without_cursor
from sayso.text import fold
from sayso.wire.base import Page
from sayso.wire.events import PersonData
from sayso.wire.keys import Person
from sayso.wire.policy import Rule

_LIST = Listing(
    name="list people",
    columns="""id, name, role, groups, agents, tenants, last_sign_in_at, disabled, EXISTS (
        SELECT FROM api_keys WHERE person = people.id AND revoked_at IS NULL) AS has_key""",
    source="people",
    filters={"id": Equals("id", ":id")},
)
# Whoever has the name now, or a working key of that name. Failing those, whoever once had it.
_CALLED = Statement(
    "the people that a name or an id stands for",
    """WITH now_called AS (
           SELECT id FROM people WHERE name = :name AND has_name
           UNION SELECT person FROM api_keys
                 WHERE folded = :name AND person IS NOT NULL AND revoked_at IS NULL),
       called AS (
           SELECT id FROM now_called UNION
           SELECT id FROM people
           WHERE (id = :name OR :name = ANY (names)) AND NOT EXISTS (SELECT FROM now_called))
       SELECT id, name FROM people WHERE id IN (SELECT id FROM called) ORDER BY id FOR UPDATE""",
)
# The row is locked by now, so this time is later than that of any vote which was let through.
_SET_DISABLED = Statement(
    "disable or enable a person",
    """UPDATE people SET disabled = :disabled,
           last_disabled_at = CASE WHEN :disabled THEN clock_timestamp() ELSE last_disabled_at END
       WHERE id = :id AND disabled <> :disabled RETURNING true""",
)
_BY_ADDRESS = Statement(
    "the person at an address",
    f"""SELECT name, role, groups, agents, tenants, person, key, names, 'slack' AS via FROM (
            SELECT name, role, groups, agents, tenants, id AS person, NULL AS key, names,
                   1 AS preference
            FROM people WHERE name = :name AND has_name AND role IS NOT NULL AND NOT disabled
            AND last_sign_in_at > now() - make_interval(secs => :sign_in_seconds)
            UNION ALL
            SELECT {HOLDER}, 2 FROM usable_keys k WHERE folded = :name
            AND person = (SELECT id FROM people WHERE name = :name AND has_name)) AS ways
        WHERE role IN ('reviewer', 'admin') ORDER BY preference LIMIT 1""",
)
_KEYS_WITHOUT_ADDRESS = Statement(
    "reviewer keys whose name is no address",
    """SELECT name, groups FROM usable_keys
       WHERE folded > '' AND role IN ('reviewer', 'admin') AND name NOT LIKE '%@%'""",
)


async def search(db: Db, window: Window, *, id: str | None = None) -> Page[Person]:
    found = await _LIST.page(db, window, id=id)
    return Page([Person(**without_cursor(record)) for record in found.records], found.next_cursor)


async def set_disabled(db: Db, name_or_id: str, disabled: bool) -> Person:
    called = await db.records(_CALLED, name=fold(name_or_id))
    if not called:
        raise not_found("person", name_or_id)
    if len(called) > 1:
        choices = ", ".join(f"{each['id']} ({each['name']})" for each in called)
        raise ApiError(
            "invalid_request",
            f"{name_or_id!r} stands for more than one person. Name one by their id: {choices}.",
        )
    person_id, name = called[0]
    if disabled and person_id == db.caller.person:
        raise ApiError(
            "forbidden", "You would lock yourself out. Ask another admin to disable you."
        )
    if await db.value(_SET_DISABLED, id=person_id, disabled=disabled):
        await holds.close_gate(db)
        await sign_ins.end_all(db, person_id)
        data = PersonData(name, person=person_id)
        db.announce("person.disabled" if disabled else "person.enabled", data)
    (person,) = (await search(db, Window(), id=person_id)).items
    return person


async def in_slack(db: Db, address: str) -> Caller | None:
    """With the standing of a recent sign-in, or else of the key that has their address."""
    if not address.isascii():
        return None
    seconds = db.settings.slack_sign_in_days * 86400
    return await db.row(Caller, _BY_ADDRESS, name=fold(address), sign_in_seconds=seconds)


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
