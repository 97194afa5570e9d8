-- `ending` says who ended a run and why. `undoing` is set once its writes are being taken back, and
-- then it can't go on. `undo_within` has the slots of its unfinished inner agents that undo.
ALTER TABLE scoregraph.runs
    ADD COLUMN ending json,
    ADD COLUMN undoing boolean NOT NULL DEFAULT false,
    ADD COLUMN undo_within text[] NOT NULL DEFAULT '{}';
CREATE INDEX ON scoregraph.runs (parent) WHERE parent IS NOT NULL;
UPDATE scoregraph.runs SET undoing = true
WHERE id IN (SELECT run_id FROM scoregraph.writes WHERE call_id = 'undo');

-- A run that counts on another's write has a copy of its entry, whose `source` is that write's key.
-- A write is undone only once its own entry and all the copies in use are `released`.
ALTER TABLE scoregraph.writes ADD COLUMN source text, ADD COLUMN released boolean NOT NULL DEFAULT false;
CREATE INDEX ON scoregraph.writes (source) WHERE source IS NOT NULL;
UPDATE scoregraph.writes SET released = true WHERE undone;

WITH RECURSIVE copies (key, run_id, source) AS (
    SELECT key, run_id, key FROM scoregraph.writes
    WHERE call_id != 'inherited' AND run_id IN (SELECT parent FROM scoregraph.runs)
    UNION ALL
    SELECT copy.key, copy.run_id, copies.source
    FROM copies JOIN scoregraph.runs fork ON fork.parent = copies.run_id
    JOIN scoregraph.writes copy ON copy.key = md5(copies.key || fork.id))
UPDATE scoregraph.writes copy
SET source = original.key, undo = original.undo, undone = original.undone
FROM copies JOIN scoregraph.writes original ON original.key = copies.source
WHERE copy.key = copies.key AND copy.key != copies.source;

-- Only the log says which runs were given the result of a write that another run had made.
INSERT INTO scoregraph.writes (key, tenant, run_id, call_id, tool, arguments, fingerprint, status,
    round, attempt, process, deadline, result, updated_at, signature, as_sent, undo, slot, source)
SELECT md5(w.key || event.run_id), w.tenant, event.run_id, 'inherited', tool, arguments, fingerprint,
    w.status, round, attempt, process, deadline, result, at, signature, as_sent, undo,
    data ->> 'slot', w.key
FROM scoregraph.events event JOIN scoregraph.runs run ON run.id = event.run_id
JOIN scoregraph.writes w ON (w.tenant, w.tool) = (run.tenant, data ->> 'tool')
WHERE kind = 'tool' AND starts_with(data ->> 'note', 'The same call was made before')
  AND w.undo IS NOT NULL AND w.status = 'done' AND NOT w.undone AND w.call_id != 'inherited'
  AND w.run_id != run.id AND w.updated_at <= at AND NOT run.undoing
  AND strpos(data ->> 'slot', '-' || left(fingerprint, 12) || '.') > 0
  AND NOT EXISTS (SELECT FROM scoregraph.writes WHERE (run_id, slot) = (run.id, data ->> 'slot'))
ON CONFLICT DO NOTHING;

-- The one way in which a run is ended, other than by its success. With no `ends_as`, the run's owner
-- keeps it until it has undone its writes. Each statement sees the children that exist by then, and
-- a child can't be added while its parent's row is locked.
CREATE FUNCTION scoregraph.end_run(run text, ends_as text, who text, why text, after text = NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    old scoregraph.runs;
    child text;
BEGIN
    SELECT * INTO old FROM scoregraph.runs WHERE id = run FOR NO KEY UPDATE;
    IF old.status IN ('queued', 'running', 'waiting')
        OR old.status = 'failed' AND ends_as = 'cancelled' AND after IS NULL
    THEN
        UPDATE scoregraph.runs
        SET ending = json_strip_nulls(json_build_object('by', who, 'why', why, 'parent', after)),
            waiting = '[]', reply = NULL, updated_at = now()
        WHERE id = run;
        UPDATE scoregraph.runs
        SET status = ends_as, owner = NULL, lease_until = NULL, job = NULL,
            undo_at = CASE WHEN origin ->> 'undo' = 'true' OR undo_within != '{}'
                           THEN now() + interval '1 minute' END
        WHERE id = run AND ends_as IS NOT NULL;
        UPDATE scoregraph.approvals SET decision = 'withdrawn', decided_by = who, decided_at = now()
        WHERE run_id = run AND decision IS NULL AND NOT starts_with(coalesce(slot, ''), 'undo/')
          AND (expires_at IS NULL OR expires_at > scoregraph.now(tenant));
        INSERT INTO scoregraph.events (key, run_id, at, kind, agent, data)
        SELECT gen_random_uuid(), run, now(), 'cancel', old.agent,
               json_strip_nulls(json_build_object('by', who, 'why', why))
        WHERE ends_as = 'cancelled';
    ELSIF after IS NULL THEN
        RETURN;
    END IF;
    FOR child IN SELECT id FROM scoregraph.runs
                 WHERE parent = run AND origin -> 'fork' IS NULL ORDER BY number LOOP
        PERFORM scoregraph.end_run(child, 'cancelled', who, CASE WHEN after IS NOT NULL THEN why
            ELSE format('Run %s, which it works for, %s.', run,
                        CASE ends_as WHEN 'cancelled' THEN 'was cancelled' ELSE 'failed' END) END, run);
    END LOOP;
END $$;

-- A later moment can't be read into Python.
UPDATE scoregraph.runs SET wake_at = '9999-01-01' WHERE wake_at > '9999-01-01';
