-- An upload with no user is shared by its tenant, as all were until now.
ALTER TABLE scoregraph.files ADD COLUMN user_id text;

-- Uploads of one name at the same time could leave several files, of which only the newest was read.
DELETE FROM scoregraph.files old USING scoregraph.files new
WHERE (old.tenant, old.run_id, old.name) = (new.tenant, new.run_id, new.name)
  AND old.size IS NOT NULL AND new.size IS NOT NULL
  AND (old.created_at, old.id) < (new.created_at, new.id);

-- A schedule stops when the key that made it is revoked.
ALTER TABLE scoregraph.schedules ADD COLUMN stopped boolean NOT NULL DEFAULT false;
UPDATE scoregraph.schedules schedule SET stopped = true
WHERE (SELECT bool_and(revoked) FROM scoregraph.api_keys
       WHERE tenant = schedule.tenant AND name = schedule.origin ->> 'by');
