"""The parts of the statement that saves a change. Each is one entry of its WITH clause.

Lists of rows travel as JSON, with their sealed values in base64.
"""

from functools import cache

from sayso.store.db.statement import Statement

CHANNEL = "sayso"

INSERT_RUN = """
new_run AS (
    INSERT INTO runs (id, agent, agent_version, session_id, requested_by, details, history,
                      created_at, sdk_version, schema_version, status, leg, lease, lease_expires_at,
                      journal, held, ready_at, updated_at, needs, queued, unstarted, stream,
                      progress, leased_at)
    VALUES (:run_id, :agent, :agent_version, :run_session_id, :requested_by, :details, :history,
            :created_at, :sdk_version, :schema_version, :status, :leg, :lease, :lease_expires_at,
            :journal, :held, :ready_at, :updated_at, :needs, :queued, :unstarted, :stream,
            :progress, :new_leases)
    RETURNING number)"""

UPDATE_RUN = """
same_run AS (
    UPDATE runs SET revision = revision + 1, reserved_until = NULL, status = :status, leg = :leg,
        sdk_version = :sdk_version, schema_version = :schema_version, resumed_leg = :resumed_leg,
        attempts = :attempts, lost_worker = :lost_worker, needs = :needs,
        agent_version = :agent_version, unstarted = :unstarted, progress = :progress,
        draft_key = :draft_key, draft_length = :draft_length,
        leased_at = leased_at || :new_leases::bigint[],
        lease = :lease, lease_expires_at = :lease_expires_at,
        claim_key = :claim_key, journal = :journal, held = :held, outcome = :outcome,
        cancel_requested = :cancel_requested, ready_at = :ready_at, updated_at = :updated_at,
        ended_at = :ended_at, erased_at = :erased_at,
        details = CASE WHEN :erased_at::timestamptz IS NULL THEN details END
    WHERE id = :run_id AND revision = :run_revision RETURNING 1)"""

TAKE_FROM_QUEUE = """
next_run AS (
    UPDATE runs SET revision = revision + 1, queued = false, ready_at = now()
    WHERE id = :next_run_id RETURNING id, status, agent, agent_version, schema_version, needs)"""

INSERT_DELTA = """
new_delta AS (
    INSERT INTO deltas (run_id, revision, delta) VALUES (:run_id, :revision::bigint, :delta))"""

WAKE_FOLLOWERS = """
followed AS (SELECT json_build_object('followed', :run_id::text)::text AS signal)"""

INSERT_LEG = """
new_leg AS (
    INSERT INTO legs (run_id, leg, start, snapshot) VALUES (:run_id, :leg, :start, :snapshot))"""

# Each snapshot holds the whole run so far. Only the newest is kept, and one that the run began
# with.
UPDATE_LEG = """
earlier_leg AS (
    UPDATE legs SET notes = coalesce(:notes, notes), items = coalesce(:unfinished_items, items),
        snapshot = CASE WHEN kept THEN snapshot END, start = CASE WHEN kept THEN start END
    FROM (SELECT :earlier_leg::int IN (:leg::int, min(leg)) AS kept
          FROM legs WHERE run_id = :run_id) AS choice
    WHERE run_id = :run_id AND leg = :earlier_leg)"""

INSERT_APPROVALS = """
new_approvals AS (
    INSERT INTO approvals (id, run_id, leg, position, kind, agent, tool, digest, call, scope,
                           policy_version, rule, rule_error, rule_message, quorum, group_sets,
                           status, decided_by, created_at, expires_at, settled_at,
                           run_agent, terms, edited, escalates_at, groups, requester)
    SELECT id, :run_id, leg, position, kind, agent, tool, digest, decode(call, 'base64'), scope,
           policy_version, rule, rule_error, rule_message, quorum, group_sets,
           status, decided_by, created_at, expires_at, settled_at,
           run_agent, terms, edited, escalates_at, groups, requester
    FROM json_to_recordset(:new_approvals) AS new (
        id text, leg int, position int, kind text, agent text, tool text, digest text, call text,
        scope text, policy_version int, rule text, rule_error text, rule_message text, quorum int,
        group_sets text, status text, decided_by text[], created_at timestamptz,
        expires_at timestamptz, settled_at timestamptz, run_agent text, terms text, edited bool,
        escalates_at timestamptz, groups text[], requester text)
    RETURNING number)"""

INDEX_RUN = """
run_terms AS (
    INSERT INTO search_terms (term, number, run_id, is_content)
    SELECT term, number, :run_id, term = ANY (:run_content::bytea[])
    FROM new_run, unnest(:run_lasting::bytea[] || :run_content::bytea[]) AS term)"""

INDEX_APPROVALS = """
call_terms AS (
    INSERT INTO search_terms (term, number, run_id, is_content)
    SELECT term, number, :run_id, term = ANY (:call_content::bytea[])
    FROM new_approvals, unnest(:call_lasting::bytea[] || :call_content::bytea[]) AS term)"""

UPDATE_APPROVALS = """
same_approvals AS (
    UPDATE approvals SET (status, decided_by, settled_at, replaced_by, digest, call, edited, quorum,
                          group_sets, groups, terms, expires_at, escalates_at) = (
        SELECT status, decided_by, settled_at, replaced_by, digest,
               coalesce(decode(call, 'base64'), approvals.call), edited, quorum,
               group_sets, groups, terms, expires_at, escalates_at
        FROM json_to_record(:changed_approvals::json -> id) AS new (
            status text, decided_by text[], settled_at timestamptz, replaced_by text, digest text,
            call text, edited bool, quorum int, group_sets text, groups text[], terms text,
            expires_at timestamptz, escalates_at timestamptz))
    WHERE id = ANY (:changed_ids))"""

WRITE_VOTES = """
new_votes AS (
    INSERT INTO votes (approval_id, voter, approve, note, always, standing, outdated, created_at,
                       person, groups, via, key)
    SELECT approval_id, voter, approve, decode(note, 'base64'), always, standing, outdated,
           created_at, person, groups, via, key
    FROM json_to_recordset(:votes) AS new (
        approval_id text, voter text, approve bool, note text, always bool, standing bool,
        outdated bool, created_at timestamptz, person text, groups text[], via text, key text)
    ON CONFLICT (approval_id, voter) DO UPDATE SET approve = excluded.approve,
        note = excluded.note, always = excluded.always, standing = excluded.standing,
        outdated = excluded.outdated, created_at = excluded.created_at,
        person = excluded.person, groups = excluded.groups, via = excluded.via,
        key = excluded.key)"""

# Disabling a voter or revoking their key waits for this save, or else makes it fail.
HOLD_VOTERS = """
voters AS (SELECT disabled FROM people WHERE id = ANY (:voter_ids::text[]) FOR SHARE),
voters_keys AS (SELECT revoked_at FROM api_keys WHERE folded = ANY (:voter_keys) FOR SHARE)"""

WRITE_STEPS = """
new_steps AS (
    INSERT INTO steps (id, run_id, leg, key, kind, name, approval_id, lease, if_lost, raised,
                       blocked_by, resolution, is_handed_over, late_execution, body, started_at,
                       finished_at, earlier_starts, revision)
    SELECT id, :run_id, leg, key, kind, name, approval_id, lease, if_lost, raised,
           blocked_by, resolution, is_handed_over, late_execution, decode(body, 'base64'),
           started_at, finished_at, earlier_starts, :revision::bigint
    FROM json_to_recordset(:steps) AS new (
        id text, leg int, key text, kind text, name text, approval_id text, lease text,
        if_lost text, raised text, blocked_by text, resolution text, is_handed_over bool,
        late_execution text, body text, started_at timestamptz, finished_at timestamptz,
        earlier_starts timestamptz[])
    ON CONFLICT (id) DO UPDATE SET lease = excluded.lease, if_lost = excluded.if_lost,
        raised = excluded.raised, blocked_by = excluded.blocked_by,
        resolution = excluded.resolution, is_handed_over = excluded.is_handed_over,
        late_execution = excluded.late_execution, body = coalesce(excluded.body, steps.body),
        started_at = excluded.started_at, finished_at = excluded.finished_at,
        earlier_starts = excluded.earlier_starts, revision = excluded.revision)"""

WITHDRAW_STEPS = """
withdrawn_steps AS (DELETE FROM steps WHERE id = ANY (:withdrawn_ids))"""

# An erased reply keeps its row, so that a late repeat of its request stores nothing again.
ERASE_RUN = """
erased_calls AS (UPDATE approvals SET call = NULL WHERE run_id = :run_id RETURNING id),
erased_notes AS (
    UPDATE votes SET note = NULL WHERE approval_id = ANY (ARRAY(SELECT id FROM erased_calls))),
erased_bodies AS (UPDATE steps SET body = NULL WHERE run_id = :run_id),
erased_deltas AS (DELETE FROM deltas WHERE run_id = :run_id),
erased_terms AS (DELETE FROM search_terms WHERE run_id = :run_id AND is_content),
erased_legs AS (DELETE FROM legs WHERE run_id = :run_id),
erased_replies AS (
    UPDATE replies SET reply = NULL
    WHERE subject = ANY (ARRAY(SELECT id FROM erased_calls) || :run_id::text))"""

INSERT_SESSION = """
new_session AS (
    INSERT INTO sessions (id, name, version, length, next_position, groups, agents, opened_for)
    VALUES (:session_id, :session_name, :version, :length, :next_position, :groups, :agents,
            :opened_for))"""

UPDATE_SESSION = """
same_session AS (
    UPDATE sessions SET revision = revision + 1, version = :version, length = :length,
        next_position = :next_position, groups = :groups, agents = :agents,
        opened_for = :opened_for, waiting = :waiting, state = :state, updated_at = now()
    WHERE id = :session_id AND revision = :session_revision RETURNING 1)"""

CLEAR_ITEMS = """
cleared_items AS (DELETE FROM items WHERE session_id = :session_id)"""

REMOVE_ITEMS = """
removed_items AS (
    DELETE FROM items WHERE session_id = :session_id AND position = ANY (:removed_positions))"""

INSERT_ITEMS = """
new_items AS (
    INSERT INTO items (session_id, position, item)
    SELECT :session_id, position, item
    FROM unnest(:positions::int[], :items::bytea[]) AS new (position, item))"""

# An event and its deliveries commit together. A test event goes to its own endpoint alone.
INSERT_EVENTS = """
given_events AS (
    SELECT id, type, actor, run_id, sequence, data, agents, only_for, place
    FROM ROWS FROM (json_to_recordset(:events) AS (
        id text, type text, actor text, run_id text, sequence int, data text, agents text[],
        only_for text))
    WITH ORDINALITY AS new (id, type, actor, run_id, sequence, data, agents, only_for, place)),
new_events AS (
    INSERT INTO events (id, type, actor, run_id, sequence, data, run_revision)
    SELECT id, type, actor, run_id, sequence, data, :revision::bigint FROM given_events),
to_chain AS (INSERT INTO unchained (event_ids) VALUES (:event_ids)),
new_deliveries AS (
    INSERT INTO deliveries (webhook_id, event_id)
    SELECT w.id, e.id FROM given_events e JOIN webhooks w ON coalesce(w.id = e.only_for,
        w.events && ARRAY[e.type, split_part(e.type, '.', 1) || '.*', '*']
        AND (w.agents IS NULL OR e.agents && w.agents))
    WHERE w.number > 0 ORDER BY e.place FOR KEY SHARE OF w RETURNING 1)"""

INSERT_REPLY = """
new_reply AS (
    INSERT INTO replies (id, request, subject, reply)
    VALUES (:reply_id, :request_digest, :subject, :reply))"""

# What the statement selects for a part. Those run first and in this order, so a session is locked
# before its run, and nothing else is written if either has changed since it was loaded.
_SELECTED = {
    UPDATE_SESSION: """
        CASE WHEN NOT EXISTS (SELECT FROM same_session) THEN sayso_changed_meanwhile() END""",
    UPDATE_RUN: "CASE WHEN NOT EXISTS (SELECT FROM same_run) THEN sayso_changed_meanwhile() END",
    HOLD_VOTERS: """
        CASE WHEN (SELECT count(*) FILTER (WHERE NOT disabled) FROM voters)
                  < cardinality(:voter_ids)
               OR (SELECT count(revoked_at) FROM voters_keys) > 0
             THEN sayso_changed_meanwhile() END""",
    TAKE_FROM_QUEUE: f"(SELECT pg_notify('{CHANNEL}', to_json(next_run)::text) FROM next_run)",
    WAKE_FOLLOWERS: f"(SELECT pg_notify('{CHANNEL}', signal) FROM followed)",
    INSERT_EVENTS: f"""
        pg_notify('{CHANNEL}', :signal),
        CASE WHEN EXISTS (SELECT FROM new_deliveries)
             THEN pg_notify('{CHANNEL}', '{{"deliveries": true}}') END""",
}


@cache
def statement_of(parts: tuple[str, ...]) -> Statement:
    selected = [sql for part, sql in _SELECTED.items() if part in parts]
    return Statement("save", f"WITH {','.join(parts)} SELECT {', '.join(selected)}")
