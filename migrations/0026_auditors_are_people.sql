-- An auditor's key belongs to a person too, so that disabling them stops it.
ALTER TABLE api_keys DROP CONSTRAINT api_keys_check1;
INSERT INTO people (id, name, names)
    SELECT sayso_new_person_id(), folded, ARRAY[folded] FROM api_keys WHERE role = 'auditor'
    ON CONFLICT DO NOTHING;
UPDATE api_keys SET person = p.id FROM people p
    WHERE p.name = folded AND p.has_name AND api_keys.role = 'auditor';
ALTER TABLE api_keys ADD CONSTRAINT staff_keys_have_a_person
    CHECK ((person IS NOT NULL) = (role IN ('reviewer', 'admin', 'auditor')));

DROP TRIGGER every_reviewer_is_a_person ON api_keys;
CREATE TRIGGER all_staff_are_people BEFORE INSERT ON api_keys
    FOR EACH ROW WHEN (NEW.role IN ('reviewer', 'admin', 'auditor')) EXECUTE FUNCTION sayso_add_person();
