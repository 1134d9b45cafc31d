-- A new store. The migrations bring an older one to the same tables and indexes.
--
-- Each dialect fills in the words in braces. Times are milliseconds since the Unix epoch.

{namespace}

CREATE TABLE schema_version (version BIGINT NOT NULL);
INSERT INTO schema_version VALUES (0);

-- One row, from when a repository first opens the store: the store's id, and that repository's
-- id, its git directory, and the hosted repository that it mirrors, if any.
CREATE TABLE identity (
    store {name} PRIMARY KEY,
    repository TEXT NOT NULL,
    path TEXT NOT NULL,
    forge TEXT NOT NULL,
    withdrawals BIGINT NOT NULL DEFAULT 0
) {clustered};

CREATE TABLE jobs (
    id {number} PRIMARY KEY,
    kind {name} NOT NULL,
    base {name} NOT NULL,
    active BIGINT NOT NULL,
    cancelled BIGINT NOT NULL,
    version BIGINT NOT NULL,
    admission TEXT NOT NULL,
    record TEXT NOT NULL,
    ended_at BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX active_jobs ON jobs (id) WHERE active = 1;
CREATE INDEX active_batches ON jobs (base, id) WHERE active = 1 AND kind = 'batch';
CREATE INDEX ended_jobs ON jobs (kind, ended_at, id) WHERE active = 0;

-- The jobs of the first release that still have part of their state in the repository.
CREATE TABLE unimported (job {number} PRIMARY KEY REFERENCES jobs);

-- The layers or members of every job, ended or not.
CREATE TABLE job_heads (
    branch {name} NOT NULL,
    kind {name} NOT NULL,
    job BIGINT NOT NULL REFERENCES jobs,
    PRIMARY KEY (branch, kind, job)
) {clustered};
CREATE INDEX heads_by_job ON job_heads (job, branch);

CREATE TABLE queues (
    base {name} PRIMARY KEY,
    newest_entry BIGINT NOT NULL,
    lessons TEXT NOT NULL DEFAULT '{ }'
) {clustered};

-- It has a row while landings are paused.
CREATE TABLE pause (id {number} PRIMARY KEY);

CREATE TABLE entries (
    id {number} PRIMARY KEY,
    base {name} NOT NULL,
    branch {name} NOT NULL,
    head TEXT NOT NULL,
    state TEXT NOT NULL,
    reason TEXT,
    batch BIGINT REFERENCES jobs,
    withdrawn BIGINT NOT NULL,
    queued_at BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    own TEXT NOT NULL DEFAULT '{ "starts": [] }',
    priority BIGINT NOT NULL DEFAULT 0,
    flaky BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX queued_entries ON entries (base, priority DESC, id) WHERE state = 'queued';
CREATE INDEX testing_entries ON entries (batch, id) WHERE state = 'testing';
CREATE INDEX entries_by_branch ON entries (branch, id);
CREATE INDEX flaky_entries ON entries (id) WHERE flaky = 1;
CREATE INDEX finished_entries ON entries (changed_at, id)
WHERE state IN ('merged', 'ejected', 'removed');
CREATE INDEX finished_entries_by_base ON entries (base, changed_at, id)
WHERE state IN ('merged', 'ejected', 'removed');

-- How many of a base's entries have finished in each state.
CREATE TABLE tallies (
    base {name} NOT NULL,
    state {name} NOT NULL,
    entries BIGINT NOT NULL,
    PRIMARY KEY (base, state)
) {clustered};

-- `words` is all that a search looks at, in lower case.
CREATE TABLE titles (
    entry {number} PRIMARY KEY,
    title TEXT,
    pull BIGINT,
    url TEXT,
    words {name} NOT NULL
);

-- The key is what gives a branch one owner, and so a stack one unresolved job.
CREATE TABLE claims (
    branch {name} PRIMARY KEY,
    job BIGINT REFERENCES jobs,
    entry BIGINT REFERENCES entries,
    CHECK ((job IS NULL) <> (entry IS NULL))
) {clustered};
CREATE INDEX claims_by_job ON claims (job) WHERE job IS NOT NULL;

CREATE TABLE pull_versions (
    branch {name} NOT NULL,
    job BIGINT NOT NULL,
    old_tip TEXT NOT NULL,
    new_tip TEXT NOT NULL,
    base TEXT NOT NULL,
    PRIMARY KEY (branch, job)
) {clustered};

-- `since` is that of the row which the event's pass read. `writer` and `serial` name an event, so
-- that an append whose outcome is unknown can be repeated.
CREATE TABLE journal (
    id {serial} PRIMARY KEY,
    job BIGINT NOT NULL,
    since BIGINT NOT NULL,
    writer BIGINT NOT NULL,
    serial BIGINT NOT NULL,
    event TEXT NOT NULL,
    UNIQUE (job, since, writer, serial)
);
