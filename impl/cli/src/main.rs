//! The `stackwright` binary: restacks branches and runs merge queues without losing work.

mod arguments;
mod autostash;
mod commands;
mod error;
mod git_program;
mod output;
mod progress;
mod refusal;
mod repository;
mod reshaping;
mod restacking;
mod shell;
mod stack;
mod style;

use std::process::ExitCode;

use clap::Parser;

use arguments::Arguments;

fn main() -> ExitCode {
    match Arguments::try_parse() {
        Ok(Arguments { globals, command }) => {
            output::print(pollster::block_on(command.run(&globals)), globals.json)
        }
        Err(usage) if usage.use_stderr() && arguments::asks_for_json() => {
            output::print(Err(usage.into()), true)
        }
        Err(usage) => usage.exit(),
    }
}
