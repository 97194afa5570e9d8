-- The threads of LangGraph's clients, which exist before their first run and have metadata.
CREATE TABLE scoregraph.threads (
    id text PRIMARY KEY,
    tenant text NOT NULL,
    user_id text,
    metadata jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON scoregraph.threads (tenant, created_at);

-- What a run streams to those clients. It is kept for a while, so that they can reconnect.
CREATE TABLE scoregraph.stream_parts (
    id bigint GENERATED ALWAYS AS IDENTITY,
    key uuid PRIMARY KEY,
    run_id text NOT NULL,
    leg text NOT NULL,
    event text NOT NULL,
    data json
);
CREATE INDEX ON scoregraph.stream_parts (run_id, id);

-- The parts may be of several runs. A process that has lost its run adds none.
CREATE FUNCTION scoregraph.store_parts(parts json) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    run text;
BEGIN
    FOR run IN
        WITH added AS (
            INSERT INTO scoregraph.stream_parts (key, run_id, leg, event, data)
            SELECT key, run_id, leg, event, data
            FROM ROWS FROM (json_to_recordset(parts) AS (
                key uuid, run_id text, owner text, leg text, event text, data json))
                WITH ORDINALITY part
            WHERE part.owner = (SELECT owner FROM scoregraph.runs WHERE id = run_id)
            ORDER BY ordinality ON CONFLICT DO NOTHING RETURNING run_id)
        SELECT DISTINCT run_id FROM added
    LOOP
        PERFORM pg_notify('scoregraph', run);
    END LOOP;
END $$;
