-- Each dialect fills in the words in braces. Times are milliseconds since the Unix epoch.

{namespace}

CREATE TABLE schema_version (version BIGINT NOT NULL);
INSERT INTO schema_version VALUES (0);

CREATE TABLE jobs (
    id {number} PRIMARY KEY,
    kind {name} NOT NULL,
    base {name} NOT NULL,
    active BIGINT NOT NULL,
    cancelled BIGINT NOT NULL,
    version BIGINT NOT NULL,
    spec TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX jobs_by_kind ON jobs (kind, id);
CREATE INDEX active_jobs ON jobs (id) WHERE active = 1;
CREATE UNIQUE INDEX one_active_batch_per_base ON jobs (base) WHERE active = 1 AND kind = 'batch';

-- The layers or members of every job, ended or not.
CREATE TABLE job_heads (
    branch {name} NOT NULL,
    kind {name} NOT NULL,
    job BIGINT NOT NULL REFERENCES jobs,
    PRIMARY KEY (branch, kind, job)
) {clustered};

CREATE TABLE queues (
    base {name} PRIMARY KEY,
    newest_entry BIGINT NOT NULL,
    last_batch BIGINT REFERENCES jobs
) {clustered};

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
    changed_at BIGINT NOT NULL
);
CREATE INDEX queued_entries ON entries (base, id) WHERE state = 'queued';
CREATE INDEX testing_entries ON entries (batch, id) WHERE state = 'testing';
CREATE INDEX entries_by_branch ON entries (branch, id);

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

CREATE TABLE viewed (
    branch {name} NOT NULL,
    tip {name} NOT NULL,
    reviewer {name} NOT NULL,
    path {name} NOT NULL,
    PRIMARY KEY (branch, tip, reviewer, path)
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
