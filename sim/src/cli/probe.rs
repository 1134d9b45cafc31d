//! `probe`: kills and races any restack tool.

use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde_json::json;
use stackwright_probe::{Case, Finding, Probe, Report, Source};

use super::design::Threads;
use super::output::{BadInput, Output, Verdict, count, quoted};
use super::progress::Progress;

/// The text shows this many findings of each property. The JSON has them all.
const SHOWN: usize = 3;

const THREADS_HELP: &str =
    "How many copies to work on at once [default: four for each core, up to 32]";

#[derive(clap::Args)]
#[command(mut_arg("threads", |threads| threads.help(THREADS_HELP)))]
pub(super) struct Args {
    /// Probe a new stack, layer-1 to layer-N, whose main has moved on and is checked out
    #[arg(long, value_name = "N", default_value_t = 3)]
    layers: usize,
    /// Probe copies of this repository instead. It is never written
    #[arg(long, value_name = "DIR", conflicts_with = "layers")]
    repo: Option<PathBuf>,
    /// A shell command that prepares each copy, such as 'jj git init --colocate'
    #[arg(long, value_name = "SCRIPT")]
    setup: Option<OsString>,
    /// How long one run of the command may take [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    threads: Threads,
    /// Try one case alone, such as torn:after:4, unrecovered:before:4 or lost:4:layer-2
    #[arg(long, value_name = "CASE")]
    only: Option<Case>,
    /// The command that restacks. It runs at the top of each copy
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Args {
    fn probe(&self) -> Probe {
        let source = self.repo.clone().map_or(Source::Layers(self.layers), Source::Repository);
        let mut probe = Probe::new(source, &self.command);
        (probe.setup, probe.only) = (self.setup.clone(), self.only.clone());
        probe.timeout = self.timeout.unwrap_or(probe.timeout);
        let threads = NonZeroUsize::new(self.threads.or(probe.threads.get()));
        probe.threads = threads.unwrap_or(probe.threads);
        probe
    }

    /// The shell command that tries this case alone.
    fn reproduce(&self, case: &Case) -> String {
        let word = |text: &OsStr| quoted(text.as_ref());
        let source = match &self.repo {
            Some(path) => format!("--repo={}", quoted(path)),
            None => format!("--layers {}", self.layers),
        };
        let mut words = vec![format!("stackwright-sim probe {source}")];
        words.extend(self.setup.as_deref().map(|setup| format!("--setup {}", word(setup))));
        let timeout = self.timeout.map(|limit| humantime::format_duration(limit).to_string());
        words.extend(timeout.map(|limit| format!("--timeout {}", word(limit.as_ref()))));
        words.push(format!("--only {} --", word(case.to_string().as_ref())));
        words.extend(self.command.iter().map(|argument| word(argument)));
        words.join(" ")
    }
}

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub(super) fn run(args: &Args) -> Result<Output, BadInput> {
    // The first interrupt lets the running trials end, so that their copies are removed.
    ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Relaxed) {
            std::process::exit(130);
        }
    })?;
    let progress = Progress::new();
    progress.show(format_args!("Running the command undisturbed"));
    let result = args.probe().run(|done, total| {
        progress.show(format_args!("{} of {} trials", count(done), count(total)));
        !INTERRUPTED.load(Relaxed)
    });
    drop(progress);
    let interrupted = INTERRUPTED.load(Relaxed);
    let report = match result {
        // A terminal interrupts the probe's own git processes too.
        Err(_) if interrupted => Report::default(),
        result => result?,
    };

    let verdict = if !report.findings.is_empty() {
        Verdict::Violated
    } else if interrupted || !report.undecided.is_empty() {
        Verdict::Inconclusive
    } else {
        Verdict::Holds
    };
    let entry = |Finding { case, story, .. }: &Finding| {
        json!({
            "property": case.property(), "case": case.to_string(), "story": story,
            "reproduce": args.reproduce(case),
        })
    };
    let keys = json!({
        "kill_points": report.kill_points, "torn": report.torn(),
        "unrecovered": report.unrecovered(), "lost_pushes": report.lost_pushes(),
        "pushes": report.pushes, "refused_pushes": report.refused_pushes,
        "layers": report.layers, "steps": report.steps.len(), "step_list": report.steps,
        "undecided": report.undecided.iter().map(entry).collect::<Vec<_>>(),
        "interrupted": interrupted,
    });
    let ending = match verdict {
        _ if interrupted => "\nInterrupted before every case was tried.\n",
        Verdict::Holds if args.only.is_some() => "\nIt did no harm.\n",
        Verdict::Holds => "\nNothing was torn, unrecovered or lost.\n",
        Verdict::Inconclusive | Verdict::Diverged | Verdict::Violated => "",
    };
    let text = describe(args, &report) + ending;
    Ok(Output::new(verdict, report.findings.iter().map(entry).collect(), keys, text))
}

fn describe(args: &Args, report: &Report) -> String {
    if report.steps.is_empty() {
        return String::new();
    }
    let mut text = format!(
        "The command moves {}. Steps that change a ref: {}\n\n",
        report.layers.join(", "),
        count(report.steps.len()),
    );
    text += &match &args.only {
        Some(case) => format!("Only {case} was tried.\n"),
        None => format!(
            "Kills:  {}, of which {} tore the stack and {} were not recovered by one re-run\n\
             Pushes: {} accepted, of which {} were lost; {} refused by a lock\n",
            count(report.kill_points),
            count(report.torn()),
            count(report.unrecovered()),
            count(report.pushes),
            count(report.lost_pushes()),
            count(report.refused_pushes),
        ),
    };
    let mut findings: Vec<_> = report.findings.iter().collect();
    findings.sort_by_key(|finding| finding.case.property());
    for group in findings.chunk_by(|one, other| one.case.property() == other.case.property()) {
        text += &section(args, &format!("Violated: {}", group[0].case.property()), group);
    }
    if !report.undecided.is_empty() {
        text += &section(args, "Undecided", &report.undecided.iter().collect::<Vec<_>>());
    }
    text
}

fn section(args: &Args, heading: &str, findings: &[&Finding]) -> String {
    let lines = |it: &&Finding| format!("  {}\n    {}\n", it.story, args.reproduce(&it.case));
    let shown: String = findings.iter().take(SHOWN).map(lines).collect();
    match findings.len().saturating_sub(SHOWN) {
        0 => format!("\n{heading}\n{shown}"),
        more => format!("\n{heading}\n{shown}  and {} more, which --json lists\n", count(more)),
    }
}
