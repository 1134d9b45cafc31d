-- A base has a chain of batches.
DROP INDEX one_active_batch_per_base;
CREATE INDEX active_batches ON jobs (base, id) WHERE active = 1 AND kind = 'batch';
ALTER TABLE queues DROP COLUMN last_batch;
ALTER TABLE queues ADD COLUMN lessons TEXT NOT NULL DEFAULT '{ }';

ALTER TABLE entries ADD COLUMN priority BIGINT NOT NULL DEFAULT 0;
ALTER TABLE entries ADD COLUMN flaky BIGINT NOT NULL DEFAULT 0;
DROP INDEX queued_entries;
CREATE INDEX queued_entries ON entries (base, priority DESC, id) WHERE state = 'queued';
CREATE INDEX flaky_entries ON entries (id) WHERE flaky = 1;

-- It has a row while landings are paused.
CREATE TABLE pause (id {number} PRIMARY KEY);
