-- One row for each key, so that a load checks its caller's with one look at an index.
-- Under the same name, an older replica would take a rotated secret that still works for a wrong one.
DROP VIEW working_keys;
CREATE VIEW usable_keys AS
    SELECT folded, name, role, groups, agents, tenants, person, hash, old_hash, old_hash_until FROM api_keys
    WHERE revoked_at IS NULL AND (SELECT disabled FROM people WHERE id = api_keys.person) IS NOT TRUE;
