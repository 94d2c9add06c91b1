-- Whoever may decide calls, by any way. The name is without case, as `api_keys.folded` is.
CREATE TABLE people (
    name             text PRIMARY KEY,
    number           bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    -- From their last single sign-on. No role means that there was none, or that it was refused.
    role             text CHECK (role IN ('reviewer', 'admin')),
    groups           text[] NOT NULL DEFAULT '{}',
    agents           text[],
    last_sign_in_at  timestamptz,
    disabled         boolean NOT NULL DEFAULT false,
    -- Votes from before this stay void when they are enabled again.
    last_disabled_at timestamptz
);
INSERT INTO people (name) SELECT folded FROM api_keys WHERE role <> 'worker' ORDER BY number;

CREATE FUNCTION sayso_add_person() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO people (name) VALUES (NEW.folded) ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE TRIGGER every_reviewer_is_a_person AFTER INSERT ON api_keys
    FOR EACH ROW WHEN (NEW.role IN ('reviewer', 'admin')) EXECUTE FUNCTION sayso_add_person();

ALTER TABLE api_keys
    DROP CONSTRAINT keys_role_check, ADD CHECK (role IN ('worker', 'reviewer', 'admin', 'app')),
    DROP CONSTRAINT keys_check, ADD CHECK (agents IS NULL OR role <> 'admin'),
    -- The secret from before a rotation, while it still works.
    ADD old_hash bytea, ADD old_hash_until timestamptz;
CREATE INDEX api_keys_by_old_hash ON api_keys (old_hash) WHERE old_hash IS NOT NULL;

-- Every secret that opens the API now.
CREATE VIEW working_keys AS
SELECT hash, folded, name, role, groups, agents, is_current FROM (
    SELECT hash, folded, name, role, groups, agents, revoked_at, true AS is_current FROM api_keys
    UNION ALL
    SELECT old_hash, folded, name, role, groups, agents, revoked_at, false FROM api_keys WHERE old_hash_until > now()
) AS secrets
WHERE revoked_at IS NULL AND (SELECT disabled FROM people WHERE people.name = folded) IS NOT TRUE;

-- A sign-in comes from a key, or from the identity provider with what that said.
ALTER TABLE sign_ins ALTER key_hash DROP NOT NULL,
    ADD person text REFERENCES people, ADD role text, ADD groups text[], ADD agents text[],
    ADD CHECK ((key_hash IS NULL) <> (person IS NULL));
CREATE INDEX sign_ins_by_age ON sign_ins (expires_at);

-- A vote keeps the groups that it was cast with, and one person has one.
ALTER TABLE votes ADD person text, ADD groups text[] NOT NULL DEFAULT '{}',
    ADD via text NOT NULL DEFAULT 'key' CHECK (via IN ('key', 'sso', 'slack'));
UPDATE votes SET person = k.folded, groups = k.groups FROM api_keys k WHERE k.name = votes.voter;
CREATE UNIQUE INDEX votes_one_per_person ON votes (approval_id, person);

-- Given with the event's position: see store/audit.py.
ALTER TABLE events ADD hash text;
DROP INDEX events_unplaced;
CREATE INDEX events_unchained ON events (position, number) WHERE hash IS NULL;
DROP TRIGGER events_placed_once ON events;
CREATE TRIGGER events_placed_once BEFORE UPDATE OF position, hash ON events
    FOR EACH ROW WHEN (OLD.hash IS NOT NULL OR OLD.position <> NEW.position) EXECUTE FUNCTION refuse_change();

CREATE TABLE slack_messages (
    approval_id text PRIMARY KEY,
    channel     text,
    ts          text,
    -- One replica at a time posts or updates it.
    busy_until  timestamptz NOT NULL
);

-- A click waits here until it has become a vote, or a refusal. Its id stays for a day, against repeats.
CREATE TABLE slack_clicks (
    id         text PRIMARY KEY,
    click      bytea,
    due_at     timestamptz DEFAULT now(),
    created_at timestamptz NOT NULL DEFAULT now()
);
ALTER TABLE slack_clicks ALTER click SET STATISTICS 0;
CREATE INDEX slack_clicks_due ON slack_clicks (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX slack_clicks_by_age ON slack_clicks (created_at);
