//! Ref transactions on real repositories, judged by plain git.

mod fault_points;
mod forecasts;
mod hooks;
mod keeping;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod kill_at_step;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod kills;
mod local;
mod plain_checkouts;
mod races;
mod reflogs;
mod remote;
mod repository;
#[cfg(target_os = "linux")]
mod system_calls;
mod work_trees;
