-- Called by the statement that writes the events. As a function it is planned once, behind a pooler
-- too, and costs nothing where there is no webhook. A test event goes to its own endpoint alone.
CREATE FUNCTION sayso_queue_deliveries(saved json) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO deliveries (webhook_id, event_id)
    SELECT w.id, e.id
    FROM ROWS FROM (
        json_to_recordset(saved) AS (id text, type text, agents text[], tenant text, only_for text)
    ) WITH ORDINALITY AS e
    JOIN webhooks w ON coalesce(w.id = e.only_for,
        w.events && ARRAY[e.type, split_part(e.type, '.', 1) || '.*', '*']
        AND (w.agents IS NULL OR e.agents && w.agents)
        AND (w.tenants IS NULL OR e.tenant = ANY (w.tenants)))
    WHERE w.number > 0 ORDER BY e.ordinality FOR KEY SHARE OF w;
    IF FOUND THEN
        PERFORM pg_notify('sayso', '{"deliveries": true}');
    END IF;
END $$;
