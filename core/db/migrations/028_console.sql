-- Set once the run has found that a person's edit fits the tool.
ALTER TABLE scoregraph.approvals ADD COLUMN edit_accepted boolean NOT NULL DEFAULT false;

-- The run that was last asked to dispatch a todo. Until it ends, no other may.
ALTER TABLE scoregraph.todos ADD COLUMN claimed_by text;
