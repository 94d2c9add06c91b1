-- A person is an account at the identity provider, or the holder of a key. Their address can change, and can pass to
-- somebody else. A stored person becomes the first account to sign in with their address.
CREATE FUNCTION sayso_new_person_id() RETURNS text LANGUAGE sql
RETURN 'per_' || replace(gen_random_uuid()::text, '-', '');

ALTER TABLE people RENAME name TO id;
ALTER TABLE sign_ins DROP CONSTRAINT sign_ins_person_fkey,
    ADD FOREIGN KEY (person) REFERENCES people ON UPDATE CASCADE;
ALTER TABLE people
    -- How they are shown: their latest address, or their key's name. Without case.
    ADD name     text,
    -- Every name that they have had. A run that was requested under any of them is their own.
    ADD names    text[],
    -- False once another account has signed in with that name.
    ADD has_name boolean NOT NULL DEFAULT true,
    ADD issuer   text,
    ADD subject  text,
    ADD UNIQUE (issuer, subject),
    ADD CHECK ((issuer IS NULL) = (subject IS NULL));
UPDATE people SET id = sayso_new_person_id(), name = id, names = ARRAY[id];
ALTER TABLE people ALTER name SET NOT NULL, ALTER names SET NOT NULL;
CREATE UNIQUE INDEX people_one_per_name ON people (name) WHERE has_name;

-- A reviewer's or admin's key belongs to whoever had its name when it was made.
ALTER TABLE api_keys ADD person text REFERENCES people;
UPDATE api_keys SET person = p.id FROM people p WHERE p.name = folded AND api_keys.role IN ('reviewer', 'admin');
ALTER TABLE api_keys ADD CHECK ((person IS NOT NULL) = (role IN ('reviewer', 'admin')));
CREATE INDEX api_keys_by_person ON api_keys (person);

DROP TRIGGER every_reviewer_is_a_person ON api_keys;
CREATE OR REPLACE FUNCTION sayso_add_person() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO people (id, name, names) VALUES (sayso_new_person_id(), NEW.folded, ARRAY[NEW.folded])
    ON CONFLICT DO NOTHING;
    NEW.person = (SELECT id FROM people WHERE name = NEW.folded AND has_name);
    RETURN NEW;
END $$;
CREATE TRIGGER every_reviewer_is_a_person BEFORE INSERT ON api_keys
    FOR EACH ROW WHEN (NEW.role IN ('reviewer', 'admin')) EXECUTE FUNCTION sayso_add_person();

-- Every secret that opens the API now.
CREATE OR REPLACE VIEW working_keys AS
SELECT hash, folded, name, role, groups, agents, is_current, person FROM (
    SELECT hash, folded, name, role, groups, agents, revoked_at, true AS is_current, person FROM api_keys
    UNION ALL
    SELECT old_hash, folded, name, role, groups, agents, revoked_at, false, person FROM api_keys
    WHERE old_hash_until > now()
) AS secrets
WHERE revoked_at IS NULL AND (SELECT disabled FROM people WHERE people.id = person) IS NOT TRUE;

-- The key whose standing a vote was cast with. Revoking it voids the vote.
ALTER TABLE votes ADD key text;
UPDATE votes SET key = k.folded FROM api_keys k
WHERE k.folded = votes.person AND (via = 'key' OR via = 'slack' AND coalesce(k.revoked_at > votes.created_at, true));
UPDATE votes SET person = p.id FROM people p WHERE p.name = votes.person;
