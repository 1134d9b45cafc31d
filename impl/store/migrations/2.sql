-- One row, from when a repository first opens the store: the store's id, and that repository's
-- id, its git directory, and the hosted repository that it mirrors, if any.
CREATE TABLE identity (
    store {name} PRIMARY KEY,
    repository TEXT NOT NULL,
    path TEXT NOT NULL,
    forge TEXT NOT NULL,
    withdrawals BIGINT NOT NULL DEFAULT 0
) {clustered};
