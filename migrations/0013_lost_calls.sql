-- What becomes of a step that never reports: it starts again, an admin is asked, or the run goes on without its result.
-- Every load of an older replica names `repeatable`, so from here on such a replica can start no call.
ALTER TABLE steps RENAME repeatable TO if_lost;
ALTER TABLE steps
    ALTER if_lost TYPE text USING CASE WHEN if_lost THEN 'repeat' ELSE 'ask' END,
    ADD CHECK (if_lost IN ('repeat', 'ask', 'go_on')),
    ADD CHECK (if_lost <> 'go_on' OR approval_id IS NULL),
    DROP CONSTRAINT steps_resolution_check,
    ADD CHECK (resolution IN ('done', 'skip', 'cut_off')),
    -- A worker has been handed the resolution, so the tool's own result can no longer take its place.
    ADD is_handed_over boolean NOT NULL DEFAULT false,
    -- How the call ended, if its worker said so only after that.
    ADD late_execution text CHECK (late_execution IN ('finished', 'failed')),
    -- The input guardrail that kept the call from starting.
    ADD blocked_by     text;

-- A run that has left its leg, or is running, has been handed that leg's resolutions.
UPDATE steps SET is_handed_over = true FROM runs
WHERE runs.id = steps.run_id AND resolution IS NOT NULL
  AND (steps.leg < runs.leg OR runs.status NOT IN ('stuck', 'ready'));

-- The id of a response fetches its content from the provider.
UPDATE runs SET progress = regexp_replace(progress, '"last_response_id":"([^"\\]|\\.)*"', '"last_response_id":null')
WHERE erased_at IS NOT NULL AND progress LIKE '%"last_response_id":"%';

-- Only the first 50 values of a run's metadata had search terms.
UPDATE search_index SET unindexed_below = (SELECT max(number) + 1 FROM runs);
