// The API's documents, as far as the dashboard reads them. Only the type checker loads this file.

/**
 * @typedef {object} Blocked
 * @property {number} job
 * @property {string} base
 * @property {"red_base" | "refused"} cause
 * @property {boolean} seeking_fix
 * @property {?string} reason
 * @property {?string} log
 *
 * @typedef {object} Status
 * @property {string} repository
 * @property {number} now
 * @property {boolean} hosted
 * @property {boolean} paused
 * @property {string[]} bases
 * @property {Blocked[]} blocked
 * @property {?number} forge_silent_since
 * @property {?number} git_waiting_since
 * @property {string[]} problems
 *
 * @typedef {object} Entry
 * @property {number} id
 * @property {string} branch
 * @property {string} base
 * @property {string} head
 * @property {string} state
 * @property {number} priority
 * @property {boolean} flaky
 * @property {boolean} unchecked
 * @property {boolean} withdrawn
 * @property {?string} title
 * @property {?{number: number, url: string}} pull
 * @property {?number} batch
 * @property {?string} reason
 * @property {?string} log
 * @property {number} queued_at
 * @property {number} changed_at
 * @property {?number} [place]
 * @property {?number} [expected_at]
 *
 * @typedef {Pick<Entry, "branch" | "title" | "pull"> & {lacks: string}} Unready
 * @typedef {Entry & {batches: FullJob[], parents: Entry[], others: Entry[]}} Story
 *
 * @typedef {object} Job
 * @property {number} id
 * @property {"batch" | "restack" | "merge"} kind
 * @property {string} state
 * @property {string} phase
 * @property {boolean} ended
 * @property {boolean} cancelled
 * @property {boolean} unchecked
 * @property {string} base
 * @property {string[]} branches
 * @property {string[]} landed_branches
 * @property {string} requester
 * @property {?("restack" | "sync" | "move" | "undo")} command
 * @property {?number} undoes
 * @property {?string} onto
 * @property {?string} remote
 * @property {?string} culprit
 * @property {?string} through
 * @property {?string} stopped_at
 * @property {?number} slot
 * @property {?number} behind
 * @property {boolean} without_ahead
 * @property {?string} reason
 * @property {?string} log
 * @property {number} admitted_at
 * @property {number} changed_at
 *
 * @typedef {object} Check
 * @property {number} job
 * @property {number} number
 * @property {string} commit
 * @property {number} attempt
 * @property {string[]} branches
 * @property {"running" | "passed" | "failed" | "timed_out" | "stopped"} result
 * @property {boolean} flake
 * @property {number} started_at
 * @property {?number} ended_at
 * @property {?string} log
 *
 * @typedef {{name: string, attempt: number, status: string, url: ?string}} Report
 * @typedef {{name: string, may_change: boolean}} Holder
 * @typedef {{branch: string, commit: string, subject: string, reason: string}} Dropped
 * @typedef {{branch: string, old: ?string, new: ?string, remote: ?string}} Move
 *
 * @typedef {Job & {
 *   timeline: {at: number, state: string, phase: string}[], checks: Check[], inherited: ?Check,
 *   entries: (?number)[], moves: ?Move[], dropped?: ?Dropped[],
 * }} FullJob
 *
 * @typedef {Record<"queued" | "testing" | "merged" | "ejected" | "removed", number>} Counts
 *
 * @typedef {object} Queue
 * @property {string} base
 * @property {number} slots
 * @property {Counts} counts
 * @property {?number} usual_check
 * @property {?number} next_expected_at
 * @property {FullJob[]} chain
 * @property {Entry[]} testing
 * @property {Entry[]} waiting
 *
 * @typedef {Status & {
 *   counts: Counts, queue: Entry[], queues: Queue[], history: Entry[], active_jobs: FullJob[],
 *   ended_jobs: Job[], ended_merges: Job[], unready: Unready[],
 * }} Overview
 *
 * @typedef {{
 *   merged: number, ejected: number, flaky: number, median_wait: ?number, p95_wait: ?number,
 * }} Summary
 * @typedef {{cut_at: ?number, total: Summary, periods: (Summary & {at: number})[]}} Trends
 */

/**
 * @typedef {Node | string | null | undefined | false} Child
 *
 * @typedef {object} Page What an address shows, once it has been loaded.
 * @property {string} title
 * @property {(status: Status) => Child[]} draw
 * @property {number} [freshFor] For how many milliseconds it need not be loaded again.
 * @property {boolean} [isStill] Whether it looks the same until it is loaded again.
 */

export {};
