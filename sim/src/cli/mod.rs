//! The command line: one module for each command.

mod check;
mod design;
mod explore;
mod flaws;
mod forecast;
mod free;
mod html;
mod output;
mod placement;
mod probe;
mod progress;
mod replay;
mod report;
mod run;
mod searches;
mod shrink;
mod verify;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use serde_json::json;
use stackwright_node::printable;

use output::{BadInput, Output, Traces};

/// Model-checks Stackwright's protocols, and replays and fault-tests them on real git repositories.
#[derive(Parser)]
#[command(name = "stackwright-sim", version)]
#[command(
    after_help = "Exit codes: 0 every property holds, 1 one is violated, 2 bad input, 3 inconclusive or diverged."
)]
struct Cli {
    /// Print one JSON document instead of text
    #[arg(long, global = true)]
    json: bool,
    /// The folder that traces are written to
    #[arg(long, global = true, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Check the hardened design, then find, reproduce and fix every flaw
    Verify(verify::Args),
    /// Search every interleaving within some bounds
    Check(searches::SearchArgs),
    /// List the flaws
    Flaws,
    /// Replay a trace on a real repository
    Replay(replay::Args),
    /// Inject faults, from seeds
    Run(run::Args),
    /// Write a minimal trace that breaks the same property
    Shrink(shrink::Args),
    /// Serve stateright's explorer on localhost
    Explore(explore::Args),
    /// Kill and race any restack tool or merge queue, on copies of a repository
    Probe(probe::Args),
    /// Say how long changes would wait in the queue, for each number of slots
    Forecast(forecast::Args),
}

pub(crate) fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error)
            if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") =>
        {
            return finish(
                Err(BadInput(
                    error.render().to_string().trim_start_matches("error: ").trim_end().into(),
                )),
                true,
            );
        }
        Err(error) => error.exit(),
    };
    let traces = match Traces::new(cli.out) {
        Ok(traces) => traces,
        Err(error) => return finish(Err(error), cli.json),
    };
    let result = match cli.command {
        Command::Verify(args) => verify::run(&args, &traces),
        Command::Check(args) => check::run(&args, &traces),
        Command::Flaws => Ok(flaws::run()),
        Command::Replay(args) => replay::run(&args, &traces),
        Command::Run(args) => run::run(&args, &traces),
        Command::Shrink(args) => shrink::run(&args, &traces),
        Command::Explore(args) => explore::run(&args),
        Command::Probe(args) => probe::run(&args),
        Command::Forecast(args) => forecast::run(&args),
    };
    finish(result, cli.json)
}

fn finish(result: Result<Output, BadInput>, json: bool) -> ExitCode {
    let output = result.unwrap_or_else(|BadInput(message)| {
        // The message may quote a stranger's file, which must not be able to drive the terminal.
        eprintln!("error: {}", printable(&message));
        Output { text: String::new(), json: json!({ "error": message }), code: 2 }
    });
    let text = if json { format!("{:#}\n", output.json) } else { output.text };
    // A reader that has gone away, such as `head`, changes nothing about the verdict.
    let _ = std::io::stdout().write_all(text.as_bytes());
    ExitCode::from(output.code)
}
