"""Writing a session and its items."""

from sayso.store.core.parts.part import Part, unless_changed


class WriteSession(Part, kw_only=True):
    """A session whose `session_revision` is 0 is new."""

    session_id: str
    version: int
    length: int
    next_position: int
    groups: bytes | None
    agents: list[str]
    opened_for: list[str] | None
    session_name: str
    session_tenant: str
    session_revision: int
    waiting: list[str]
    state: bytes | None


class InsertSession(WriteSession):
    SQL = """
    new_session AS (
        INSERT INTO sessions (id, name, version, length, next_position, groups, agents, opened_for,
                              tenant)
        VALUES (:session_id, :session_name, :version, :length, :next_position, :groups, :agents,
                :opened_for, :session_tenant))"""


class UpdateSession(WriteSession):
    SQL = """
    same_session AS (
        UPDATE sessions SET revision = revision + 1, version = :version, length = :length,
            next_position = :next_position, groups = :groups, agents = :agents,
            opened_for = :opened_for, waiting = :waiting, state = :state, updated_at = now()
        WHERE id = :session_id AND revision = :session_revision RETURNING 1)"""
    SELECTED = unless_changed("same_session")
    LOCK_ORDER = 0


class ClearItems(Part, kw_only=True):
    session_id: str

    SQL = """
    cleared_items AS (DELETE FROM items WHERE session_id = :session_id)"""


class RemoveItems(Part, kw_only=True):
    session_id: str
    removed_positions: list[int]

    SQL = """
    removed_items AS (
        DELETE FROM items WHERE session_id = :session_id AND position = ANY (:removed_positions))"""


class InsertItems(Part, kw_only=True):
    session_id: str
    positions: list[int]
    items: list[bytes | None]

    SQL = """
    new_items AS (
        INSERT INTO items (session_id, position, item)
        SELECT :session_id, position, item
        FROM unnest(:positions::int[], :items::bytea[]) AS new (position, item))"""
