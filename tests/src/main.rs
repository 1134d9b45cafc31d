//! Model-checks the protocols, and replays traces and seeds on real repositories.

mod field_cases;
mod free_runs;
mod judge;
mod model_check;
mod own_properties;
mod reports;
mod rewritten_properties;
mod sampled_paths;
mod seeded_runs;
mod traces;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
