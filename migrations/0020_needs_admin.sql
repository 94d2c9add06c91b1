-- It is stuck, or has ended with a call in doubt.
ALTER TABLE runs ADD needs_admin boolean NOT NULL DEFAULT false;
UPDATE runs SET needs_admin = true
    WHERE status = 'stuck' OR (status = 'cancelled' AND erased_at IS NULL AND EXISTS (
        SELECT FROM steps WHERE run_id = runs.id AND leg = runs.leg AND finished_at IS NULL AND if_lost = 'ask'));
CREATE INDEX runs_needing_an_admin ON runs (number) WHERE needs_admin;
