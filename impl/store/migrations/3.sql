-- A worker of an earlier release looks for a job's check in the git directory, and would now find
-- none there. Under a new name it cannot read the job at all.
ALTER TABLE jobs RENAME COLUMN spec TO admission;

DROP TABLE viewed;

-- A stack merge's trunk has been a base too.
INSERT INTO queues (base, newest_entry)
SELECT DISTINCT base, 0 FROM jobs WHERE kind = 'merge' AND base NOT IN (SELECT base FROM queues);
DROP INDEX jobs_by_kind;

-- The jobs that still have part of their state in the repository.
CREATE TABLE unimported (job {number} PRIMARY KEY REFERENCES jobs);
INSERT INTO unimported SELECT id FROM jobs;
