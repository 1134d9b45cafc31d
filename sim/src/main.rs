//! The `stackwright-sim` command.

mod cli;

// A search spends much of its time allocating and freeing small states, on several threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
