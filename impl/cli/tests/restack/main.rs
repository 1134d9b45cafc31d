//! The restack commands, run as a person runs them, on real repositories.

mod as_git;
mod bad_input;
mod conflicts;
mod contents;
mod discovery;
mod dropped;
#[path = "../reports/explanation.rs"]
mod explanation;
#[path = "../histories/mod.rs"]
mod histories;
mod jobs;
#[cfg(target_os = "linux")]
#[path = "../../../git/tests/refs/kill_at_step.rs"]
mod kill_at_step;
#[cfg(target_os = "linux")]
mod kills;
mod own_work;
mod project;
mod races;
mod random_histories;
mod remotes;
mod reports;
mod repositories;
mod reshaping;
mod retention;
mod rewrite_hooks;
mod shared_branches;
mod splits;
mod stacks;
mod status;
mod stuck_work_trees;
#[cfg(target_os = "linux")]
mod syncs;
#[cfg(target_os = "linux")]
#[path = "../../../git/tests/refs/system_calls.rs"]
mod system_calls;
mod trunks_commits;
mod upgrade;
mod work_trees;
