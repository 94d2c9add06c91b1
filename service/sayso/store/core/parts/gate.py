"""Writing what the gate keeps: marks, subjects and charges."""

from sayso.store.core.parts.part import Part
from sayso.store.db.marks import SERVER


class RaiseMark(Part, kw_only=True):
    """Fails on a server that has not been checked, or that has lost this slot's last save."""

    process: str
    slot: int
    mark: int
    acknowledged: int
    server: str | None

    SQL = f"""
    marked AS (
        UPDATE write_marks SET mark = :mark, written_at = now()
        WHERE process = :process AND slot = :slot AND mark >= :acknowledged AND {SERVER} = :server
        RETURNING 1)"""
    SELECTED = "CASE WHEN NOT EXISTS (SELECT FROM marked) THEN sayso_server_changed() END"
    LOCK_ORDER = -1


class PassGate(Part, kw_only=True):
    """Last of the locks, so that whoever closes the gate waits only for saves that can finish."""

    gate_revision: int

    SQL = """
    loaded_gate AS (SELECT :gate_revision::bigint AS revision)"""
    SELECTED = "(SELECT sayso_pass_gate(revision) FROM loaded_gate)"
    LOCK_ORDER = 3


class WriteSubjects(Part, kw_only=True):
    run_id: str
    taken_subjects: list[str]
    freed_subjects: list[str]

    SQL = """
    taken_subjects AS (
        INSERT INTO subjects (key, run_id) SELECT unnest(:taken_subjects::text[]), :run_id),
    freed_subjects AS (DELETE FROM subjects WHERE key = ANY (:freed_subjects))"""


class InsertCharges(Part, kw_only=True):
    new_charges: str

    SQL = """
    given_charges AS (
        SELECT approval_id, key, name, tenant, amount, window_seconds
        FROM json_to_recordset(:new_charges) AS new (
            approval_id text, key text, name text, tenant text, amount bigint,
            window_seconds float8)),
    new_charges AS (
        INSERT INTO charges (approval_id, key, amount, window_seconds)
        SELECT approval_id, key, amount, window_seconds FROM given_charges),
    new_totals AS (
        INSERT INTO budget_totals (key, name, tenant, used)
        SELECT key, min(name), min(tenant), sum(amount) FROM given_charges GROUP BY key
        ON CONFLICT (key) DO UPDATE SET used = budget_totals.used + excluded.used)"""


class UpdateCharges(Part, kw_only=True):
    """A charge that is given back expires, so no total is locked for it."""

    charged_ids: list[str]
    charge_states: str

    SQL = """
    same_charges AS (
        UPDATE charges SET expires_at = (
            SELECT CASE WHEN is_given_back THEN '-infinity'
                        ELSE started_at + make_interval(secs => window_seconds) END
            FROM json_to_record(:charge_states::json -> approval_id) AS new (
                started_at timestamptz, is_given_back bool))
        WHERE approval_id = ANY (:charged_ids))"""
