-- What a step needs when it runs again. Entries are only added, and are read in order.
CREATE TABLE scoregraph.journal (
    id bigint GENERATED ALWAYS AS IDENTITY,
    key uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    run_id text NOT NULL REFERENCES scoregraph.runs ON DELETE CASCADE,
    kind text NOT NULL,
    slot text NOT NULL,
    data json NOT NULL DEFAULT '{}'
);
CREATE INDEX ON scoregraph.journal (run_id, id);

CREATE FUNCTION scoregraph.store_journal(entries json) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO scoregraph.journal (key, run_id, kind, slot, data)
    SELECT key, run_id, kind, slot, data
    FROM json_populate_recordset(NULL::scoregraph.journal, entries) ON CONFLICT DO NOTHING;
END $$;

-- Until now this was read from the audit log.
INSERT INTO scoregraph.journal (run_id, kind, slot, data)
SELECT run_id, entry.kind, entry.slot, entry.data
FROM scoregraph.events event JOIN scoregraph.runs run ON run.id = run_id, LATERAL (
    SELECT CASE WHEN event.kind IN ('timer', 'branches') THEN 'kept' ELSE event.kind END AS kind,
           event.data ->> 'slot' AS slot,
           (SELECT json_object_agg(key, value) FROM json_each(event.data) WHERE key != 'prompt') data
    WHERE event.kind IN ('model', 'call', 'waiting', 'tool', 'timer', 'branches')
    UNION ALL
    SELECT 'failure', event.data ->> 'execution', json_build_object('final', event.kind = 'step')
    WHERE event.kind = 'retry'
       OR event.kind = 'step' AND event.data ->> 'status' IN ('failure', 'cancelled')
    UNION ALL
    SELECT 'finished', event.data ->> 'execution', '{}'
    WHERE event.kind = 'step' AND event.data ->> 'status' = 'success'
      AND strpos(event.data ->> 'execution', '/') = 0 AND EXISTS (
          SELECT FROM scoregraph.events later WHERE later.run_id = run.id AND later.id > event.id
            AND later.kind = 'step' AND later.data ->> 'status' = 'running'
            AND split_part(later.data ->> 'execution', '/', 1) != event.data ->> 'execution')) entry
WHERE run.status NOT IN ('succeeded', 'cancelled') AND entry.slot IS NOT NULL
ORDER BY event.id;

INSERT INTO scoregraph.journal (run_id, kind, slot, data)
SELECT run_id, 'kept', place[1] || '/steps', json_build_object('names', json_agg(place[3] ORDER BY place[2]::int))
FROM (SELECT DISTINCT run_id,
             regexp_match(data ->> 'execution', '^(.*[0-9]+:parallel)/([0-9]+):([^/]+)$') AS place
      FROM scoregraph.events JOIN scoregraph.runs run ON run.id = run_id
      WHERE kind = 'step' AND run.status IN ('waiting', 'failed')) started
WHERE place IS NOT NULL GROUP BY run_id, place[1];

-- A slot that ends with the write's own key has yet to be matched with its call. It starts with the
-- id of the graph's task, as the first release's call ids did.
UPDATE scoregraph.writes SET slot = split_part(call_id, '.', 1) || '/' || key
WHERE slot IS NULL AND call_id != 'inherited';

-- An approval with no slot goes to the first call with its arguments, so a used one needs a slot.
UPDATE scoregraph.approvals a SET slot = 'used/' || id
WHERE slot IS NULL AND decision IS DISTINCT FROM 'reject' AND (kind != 'approval' OR EXISTS (
    SELECT FROM scoregraph.writes w WHERE (w.run_id, w.tool) = (a.run_id, a.tool)
      AND w.status != 'failed' AND w.updated_at >= a.decided_at AND w.arguments::jsonb
          = CASE json_typeof(a.edited) WHEN 'object' THEN a.edited ELSE a.arguments END::jsonb));

-- Equal writes of a run are different writes if they have different occasions.
ALTER TABLE scoregraph.writes ADD COLUMN occasion text NOT NULL DEFAULT '';

-- `slot` is that of the wait which took the signal.
CREATE TABLE scoregraph.signals (
    run_id text NOT NULL REFERENCES scoregraph.runs ON DELETE CASCADE,
    name text NOT NULL,
    key text NOT NULL,
    number bigint GENERATED ALWAYS AS IDENTITY,
    value json NOT NULL,
    sent_at timestamptz NOT NULL,
    receipt uuid NOT NULL,
    slot text,
    PRIMARY KEY (run_id, name, key)
);

-- An answer on its way to a run now names its question under a key of its own.
UPDATE scoregraph.runs SET reply = (
    SELECT json_build_object('question', key, 'answer', value) FROM json_each(reply)
    WHERE key != 'by' LIMIT 1)
WHERE json_typeof(reply) = 'object';
