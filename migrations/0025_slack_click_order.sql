-- A click that approves waits for the earlier ones that reject the same call.
ALTER TABLE slack_clicks ADD approval_id text, ADD approves boolean;
