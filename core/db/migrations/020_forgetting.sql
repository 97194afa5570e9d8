-- Which runs a memory came from, and which have recalled it.
CREATE TABLE scoregraph.memory_links (
    memory text NOT NULL REFERENCES scoregraph.memories ON DELETE CASCADE,
    run_id text NOT NULL,
    is_source boolean NOT NULL,
    PRIMARY KEY (memory, run_id, is_source)
);
INSERT INTO scoregraph.memory_links SELECT id, run_id, true FROM scoregraph.memories
WHERE run_id IS NOT NULL;

-- No run is given a memory that is being forgotten.
ALTER TABLE scoregraph.memories ADD COLUMN is_doomed boolean NOT NULL DEFAULT false;

-- A run with no links may have recalled any memory that its user had. What a process still sends
-- for a `forgotten` run is not stored. `has_pieces` is set if the output refers to pieces.
ALTER TABLE scoregraph.runs
    ADD COLUMN has_links boolean NOT NULL DEFAULT false,
    ADD COLUMN forgotten boolean NOT NULL DEFAULT false,
    ADD COLUMN has_pieces boolean NOT NULL DEFAULT false;
ALTER TABLE scoregraph.runs ALTER has_links SET DEFAULT true;

-- Links a run to memories, and returns those that it may have.
CREATE FUNCTION scoregraph.link_memories(run text, ids text[], as_source boolean)
RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    IF as_source AND (SELECT status = 'cancelled' FROM scoregraph.runs WHERE id = run FOR SHARE) THEN
        RAISE 'run % has been cancelled', run USING ERRCODE = 'SG001';
    END IF;
    RETURN QUERY
    WITH kept AS (SELECT id FROM scoregraph.memories WHERE id = ANY(ids) AND NOT is_doomed
                  ORDER BY id FOR KEY SHARE),
    linked AS (INSERT INTO scoregraph.memory_links SELECT id, run, as_source FROM kept
               ON CONFLICT DO NOTHING)
    SELECT id FROM kept;
END $$;
