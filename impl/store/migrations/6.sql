-- What the dashboard reads, kept so that no page has to read every finished row.

-- How many of a base's entries have finished in each state.
CREATE TABLE tallies (
    base {name} NOT NULL,
    state {name} NOT NULL,
    entries BIGINT NOT NULL,
    PRIMARY KEY (base, state)
) {clustered};
INSERT INTO tallies
SELECT base, state, COUNT(*) FROM entries WHERE state IN ('merged', 'ejected', 'removed')
GROUP BY base, state;

CREATE INDEX finished_entries ON entries (changed_at, id)
WHERE state IN ('merged', 'ejected', 'removed');
CREATE INDEX finished_entries_by_base ON entries (base, changed_at, id)
WHERE state IN ('merged', 'ejected', 'removed');

-- The journal has the time of a job's last row but one, which is near enough.
ALTER TABLE jobs ADD COLUMN ended_at BIGINT NOT NULL DEFAULT 0;
UPDATE jobs SET ended_at = COALESCE((SELECT MAX(since) FROM journal WHERE job = jobs.id), 0)
WHERE active = 0;
CREATE INDEX ended_jobs ON jobs (kind, ended_at, id) WHERE active = 0;
CREATE INDEX heads_by_job ON job_heads (job, branch);

-- `words` is all that a search looks at, in lower case.
CREATE TABLE titles (
    entry {number} PRIMARY KEY,
    title TEXT,
    pull BIGINT,
    url TEXT,
    words {name} NOT NULL
);

-- Only a hosted forge has approvals.
UPDATE entries SET reason = 'it was withdrawn'
WHERE reason = 'it was withdrawn, or lost its approval'
    AND NOT EXISTS (SELECT 1 FROM jobs WHERE kind <> 'restack' AND record LIKE '%"host":"unfenced"%');
