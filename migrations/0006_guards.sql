-- The agents of the limited key that first wrote to a session. No other agent's run takes that history over.
ALTER TABLE sessions ADD opened_for text[];

-- Touching an id was enough to join a session. Where there have been runs, only their agents have used it.
UPDATE sessions SET agents = used.agents
FROM (SELECT session_id, array_agg(DISTINCT agent) AS agents FROM runs GROUP BY session_id) AS used
WHERE used.session_id = sessions.id;

-- What a slow tool reported after its run had been erased.
UPDATE steps SET body = NULL FROM runs
WHERE runs.id = steps.run_id AND runs.erased_at IS NOT NULL AND steps.body IS NOT NULL;

-- An erased reply leaves its row, so that a late repeat of the request does not store the content again.
ALTER TABLE replies ALTER reply DROP NOT NULL;
