-- Stores what a run has gathered since its last transaction. Each argument is a list of rows,
-- with bytes in hexadecimal. A row that is there already is left, so a batch can be sent again.
CREATE FUNCTION scoregraph.store(
    run text, claimant text, events json = NULL, tool_calls json = NULL, pieces json = NULL,
    blobs json = NULL, checkpoints json = NULL, writes json = NULL
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF claimant IS NOT NULL THEN
        PERFORM scoregraph.hold(run, claimant);
    END IF;
    IF store.events IS NOT NULL THEN
        INSERT INTO scoregraph.events (key, run_id, at, kind, agent, step, data)
        SELECT key, run_id, at, kind, agent, step, data
        FROM json_populate_recordset(NULL::scoregraph.events, store.events)
        ON CONFLICT DO NOTHING;
    END IF;
    IF store.tool_calls IS NOT NULL THEN
        INSERT INTO scoregraph.tool_calls
        SELECT key, owner, tool, ok, seconds, clock_timestamp()
        FROM json_populate_recordset(NULL::scoregraph.tool_calls, store.tool_calls)
        ON CONFLICT DO NOTHING;
    END IF;
    IF store.pieces IS NOT NULL THEN
        -- The new time tells a prune under way that the piece is wanted again.
        INSERT INTO scoregraph.pieces (thread, hash, type, blob)
        SELECT DISTINCT ON (hash) thread, hash, type, decode(blob, 'hex')
        FROM json_to_recordset(store.pieces) given (thread text, hash text, type text, blob text)
        ORDER BY hash
        ON CONFLICT (thread, hash) DO UPDATE SET stored_at = now(), blob = excluded.blob;
    END IF;
    IF store.blobs IS NOT NULL THEN
        INSERT INTO checkpoint_blobs (thread_id, checkpoint_ns, channel, version, type, blob)
        SELECT thread_id, checkpoint_ns, channel, version, type, decode(blob, 'hex')
        FROM json_to_recordset(store.blobs) given (
            thread_id text, checkpoint_ns text, channel text, version text, type text, blob text)
        ON CONFLICT DO NOTHING;
    END IF;
    IF store.checkpoints IS NOT NULL THEN
        INSERT INTO checkpoints AS old (
            thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata)
        SELECT DISTINCT ON (checkpoint_ns, checkpoint_id)
            thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata
        FROM json_populate_recordset(NULL::checkpoints, store.checkpoints) WITH ORDINALITY
        ORDER BY checkpoint_ns, checkpoint_id, ordinality DESC
        ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id)
        DO UPDATE SET checkpoint = excluded.checkpoint, metadata = excluded.metadata;
    END IF;
    IF store.writes IS NOT NULL THEN
        -- A negative index is an interrupt, a resume value or an error, of which the latest counts.
        INSERT INTO checkpoint_writes AS old (thread_id, checkpoint_ns, checkpoint_id, task_id,
            task_path, idx, channel, type, blob)
        SELECT DISTINCT ON (checkpoint_id, task_id, idx) thread_id, checkpoint_ns, checkpoint_id,
            task_id, task_path, idx, channel, type, decode(blob, 'hex')
        FROM ROWS FROM (json_to_recordset(store.writes) AS (
            thread_id text, checkpoint_ns text, checkpoint_id text, task_id text, task_path text,
            idx integer, channel text, type text, blob text)) WITH ORDINALITY
        ORDER BY checkpoint_id, task_id, idx, ordinality DESC
        ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
        DO UPDATE SET channel = excluded.channel, type = excluded.type, blob = excluded.blob
        WHERE old.idx < 0;
    END IF;
END $$;
