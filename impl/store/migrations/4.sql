-- An entry that an earlier release queued brings all that its base lacks.
ALTER TABLE entries ADD COLUMN own TEXT NOT NULL DEFAULT '{ "starts": [] }';
