-- Replicas now compare the newest row of sayso_migrations with their own newest file, so the fence goes.
-- Those of earlier releases fail on the tables as they are left here.
DROP VIEW keys;
DROP FUNCTION sayso_refuse_write, sayso_refuse_replica CASCADE;

-- Content is bound to a session's id. The application's name for it is only a way to find it.
INSERT INTO sessions (id, agents)
SELECT session_id, array_agg(DISTINCT agent) FROM runs WHERE session_id IS NOT NULL GROUP BY session_id
ON CONFLICT DO NOTHING;
ALTER TABLE sessions ADD name text UNIQUE;
UPDATE sessions SET name = id;
ALTER TABLE sessions ALTER name SET NOT NULL;

-- A claim looks only at the ready runs of the agents and versions that it offers.
DROP INDEX runs_ready;
CREATE INDEX runs_ready ON runs (agent, coalesce(agent_version, ''), ready_at) WHERE status = 'ready' AND NOT queued;

-- An event is written once. Its place in the feed and its hash come after its commit: see store/core/chain.py.
CREATE TABLE chain (
    position bigint PRIMARY KEY,
    event_id text NOT NULL,
    hash     text NOT NULL,
    -- These two are only on the last row of each batch, and bound a search by time.
    -- The newest event up to here, and the furthest that any so far was behind the newest before it.
    latest   timestamptz,
    lag      interval
);
CREATE INDEX chain_by_time ON chain (latest, position) WHERE latest IS NOT NULL;

-- The positions in one batch that have a type, actor, agent or run, such as 'type:run.paused'.
CREATE TABLE chain_tags (
    tag           text,
    last_position bigint,
    positions     bigint[] NOT NULL,
    PRIMARY KEY (tag, last_position)
);
CREATE FUNCTION sayso_tags(event events) RETURNS SETOF text LANGUAGE sql STABLE AS $$
    SELECT tag FROM unnest(ARRAY['type:' || event.type, 'actor:' || lower(event.actor), 'run:' || event.run_id,
                                 'agent:' || (SELECT agent FROM runs WHERE id = event.run_id)]) AS tag
    WHERE tag IS NOT NULL
$$;

-- The events of one save, until they are in the chain.
CREATE TABLE unchained (
    number    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    event_ids text[] NOT NULL
);

INSERT INTO chain (position, event_id, hash, latest, lag)
SELECT position, id, hash, CASE WHEN ends_batch THEN latest END,
       CASE WHEN ends_batch THEN max(latest - created_at) OVER (ORDER BY position) END
FROM (SELECT position, id, hash, created_at, max(created_at) OVER (ORDER BY position) AS latest,
             position % 200 = 0 OR lead(position) OVER (ORDER BY position) IS NULL AS ends_batch
      FROM events WHERE hash IS NOT NULL) AS chained;
INSERT INTO chain_tags
SELECT tag, max(position), array_agg(position ORDER BY position) FROM events, sayso_tags(events) AS tag
WHERE hash IS NOT NULL GROUP BY tag, (position - 1) / 200;
INSERT INTO unchained (event_ids) SELECT ARRAY[id] FROM events WHERE hash IS NULL ORDER BY position, number;

DROP TRIGGER events_append_only ON events;
DROP TRIGGER events_placed_once ON events;
ALTER TABLE events DROP position, DROP hash, DROP number, ALTER revision DROP DEFAULT;
ALTER TABLE events RENAME revision TO run_revision;
CREATE TRIGGER events_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON events
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER chain_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON chain
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
