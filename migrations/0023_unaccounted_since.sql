-- A call that was settled after the database went back in time was open in the state that was found.
ALTER TABLE runs ADD unaccounted_since timestamptz;
UPDATE runs SET unaccounted_since = created_at WHERE may_have_gone_on;
ALTER TABLE runs DROP may_have_gone_on;
CREATE INDEX runs_to_doubt ON runs (number) WHERE unaccounted_since IS NOT NULL;
