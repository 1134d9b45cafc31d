//! Model-checks the protocols, and replays traces and seeds on real repositories.

mod field_cases;
mod free_runs;
mod judge;
mod model_check;
#[allow(unreachable_pub, reason = "it is the root of the tutorial's crate")]
#[path = "../../examples/own-design/src/lib.rs"]
mod own_design;
mod own_properties;
mod reports;
mod rewritten_properties;
mod sampled_paths;
mod seeded_runs;
mod traces;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
