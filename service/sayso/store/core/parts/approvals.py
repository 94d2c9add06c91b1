"""Writing approvals and votes."""

from sayso.store.core.parts.part import Part


class InsertApprovals(Part, kw_only=True):
    run_id: str
    new_approvals: str

    SQL = """
    new_approvals AS (
        INSERT INTO approvals (id, run_id, leg, position, kind, agent, tool, digest, call, scope,
                               policy_version, rule, rule_error, rule_message, quorum, group_sets,
                               status, decided_by, created_at, expires_at, settled_at,
                               run_agent, terms, edited, escalates_at, groups, requester, subject,
                               tenant)
        SELECT id, :run_id, leg, position, kind, agent, tool, digest, decode(call, 'base64'), scope,
               policy_version, rule, rule_error, rule_message, quorum, group_sets,
               status, decided_by, created_at, expires_at, settled_at,
               run_agent, terms, edited, escalates_at, groups, requester, subject, tenant
        FROM json_to_recordset(:new_approvals) AS new (
            id text, leg int, position int, kind text, agent text, tool text, digest text,
            call text,
            scope text, policy_version int, rule text, rule_error text, rule_message text,
            quorum int,
            group_sets text, status text, decided_by text[], created_at timestamptz,
            expires_at timestamptz, settled_at timestamptz, run_agent text, terms text, edited bool,
            escalates_at timestamptz, groups text[], requester text, subject text, tenant text)
        RETURNING number)"""


class IndexApprovals(Part, kw_only=True):
    run_id: str
    call_lasting: list[bytes]
    call_content: list[bytes]

    SQL = """
    call_terms AS (
        INSERT INTO search_terms (term, number, run_id, is_content)
        SELECT term, number, :run_id, term = ANY (:call_content::bytea[])
        FROM new_approvals, unnest(:call_lasting::bytea[] || :call_content::bytea[]) AS term)"""


class UpdateApprovals(Part, kw_only=True):
    changed_ids: list[str]
    changed_approvals: str

    SQL = """
    same_approvals AS (
        UPDATE approvals SET (status, decided_by, settled_at, replaced_by, digest, call,
            edited, quorum,
                              group_sets, groups, terms, expires_at, escalates_at) = (
            SELECT status, decided_by, settled_at, replaced_by, digest,
                   coalesce(decode(call, 'base64'), approvals.call), edited, quorum,
                   group_sets, groups, terms, expires_at, escalates_at
            FROM json_to_record(:changed_approvals::json -> id) AS new (
                status text, decided_by text[], settled_at timestamptz, replaced_by text,
                digest text,
                call text, edited bool, quorum int, group_sets text, groups text[], terms text,
                expires_at timestamptz, escalates_at timestamptz))
        WHERE id = ANY (:changed_ids))"""


class WriteVotes(Part, kw_only=True):
    votes: str

    SQL = """
    new_votes AS (
        INSERT INTO votes (approval_id, voter, approve, note, always, standing, outdated,
            created_at,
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


class LockVoters(Part, kw_only=True):
    """Disabling a voter or revoking their key waits for this save, or else makes it fail."""

    voter_ids: list[str]
    voter_keys: list[str]

    SQL = """
    voters AS (SELECT disabled FROM people WHERE id = ANY (:voter_ids::text[]) FOR SHARE),
    voters_keys AS (SELECT revoked_at FROM api_keys WHERE folded = ANY (:voter_keys) FOR SHARE)"""
    SELECTED = """
    CASE WHEN (SELECT count(*) FILTER (WHERE NOT disabled) FROM voters) < cardinality(:voter_ids)
           OR (SELECT count(revoked_at) FROM voters_keys) > 0
         THEN sayso_changed_meanwhile() END"""
