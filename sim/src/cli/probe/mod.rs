//! `probe`: tests any restack tool or merge queue from outside.

mod pages;
mod text;

use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde_json::{Value, json};
use stackwright_probe::{Case, Finding, Probe, Property, Report, Source};

use super::design::Threads;
use super::output::{BadInput, Output, Verdict, count, quoted};
use super::progress::Progress;

const THREADS_HELP: &str =
    "How many copies to work on at once [default: four for each core, up to 32]";

#[derive(clap::Args)]
#[command(mut_arg("threads", |threads| threads.help(THREADS_HELP)))]
pub(super) struct Args {
    /// Give the command an origin that races, refuses, loses replies and dies, and judge that
    #[arg(long)]
    remote: bool,
    /// Probe a merge queue. It lands $PROBE_BRANCHES on main, checking with $PROBE_CHECK
    #[arg(long, conflicts_with_all = ["layers", "repo"])]
    queue: bool,
    /// Probe a new stack, layer-1 to layer-N, whose main has moved on and is checked out
    #[arg(long, value_name = "N", default_value_t = 3)]
    layers: usize,
    /// Probe copies of this repository instead. It is never written
    #[arg(long, value_name = "DIR", conflicts_with = "layers")]
    repo: Option<PathBuf>,
    /// A shell command that prepares each copy, such as 'jj git init --colocate'
    #[arg(long, value_name = "SCRIPT")]
    setup: Option<OsString>,
    /// A shell command to run before each re-run, such as 'git rebase --abort'
    #[arg(long, value_name = "CMD")]
    recover: Option<OsString>,
    /// Judge only this property. It may be repeated
    #[arg(long, value_name = "NAME")]
    property: Vec<Property>,
    /// Do not judge this property. It may be repeated
    #[arg(long, value_name = "NAME")]
    ignore: Vec<Property>,
    /// Leave the first trial that violates each property in this folder
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// How long one run of the command may take [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    threads: Threads,
    /// Try one case alone, such as torn:after:4, unrecovered:before:4 or lost:4:layer-2
    #[arg(long, value_name = "CASE")]
    only: Option<Case>,
    #[arg(from_global)]
    out: Option<PathBuf>,
    /// The command to test. It runs at the top of each copy
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Args {
    fn probe(&self) -> Probe {
        let source = match &self.repo {
            Some(path) => Source::Repository(path.clone()),
            None if self.queue => Source::Changes,
            None => Source::Layers(self.layers),
        };
        let mut probe = Probe::new(source, &self.command);
        (probe.setup, probe.recover) = (self.setup.clone(), self.recover.clone());
        (probe.properties, probe.ignored) = (self.property.clone(), self.ignore.clone());
        (probe.remote, probe.only, probe.keep) =
            (self.remote, self.only.clone(), self.keep.clone());
        probe.timeout = self.timeout.unwrap_or(probe.timeout);
        let threads = NonZeroUsize::new(self.threads.or(probe.threads.get()));
        probe.threads = threads.unwrap_or(probe.threads);
        probe
    }

    /// The shell command that tries a case alone, or else all of them.
    fn command_line(&self, case: Option<&Case>) -> String {
        let word = |text: &OsStr| quoted(text.as_ref());
        let mut words = vec!["stackwright-sim probe".to_owned()];
        words.push(match &self.repo {
            Some(path) => format!("--repo={}", quoted(path)),
            None if self.queue => "--queue".to_owned(),
            None => format!("--layers {}", self.layers),
        });
        words.extend(self.remote.then(|| "--remote".to_owned()));
        let timeout =
            self.timeout.map(|limit| humantime::format_duration(limit).to_string().into());
        let only = case.map(|case| case.to_string().into());
        let options = [
            ("setup", &self.setup),
            ("recover", &self.recover),
            ("timeout", &timeout),
            ("only", &only),
        ];
        for (name, value) in options {
            words.extend(value.as_deref().map(|value| format!("--{name} {}", word(value))));
        }
        words.push("--".to_owned());
        words.extend(self.command.iter().map(|argument| word(argument)));
        words.join(" ")
    }

    fn entry(&self, finding: &Finding) -> Value {
        json!({
            "property": finding.case.property(), "case": finding.case.to_string(),
            "story": finding.story, "reproduce": self.command_line(Some(&finding.case)),
        })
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
    } else if interrupted || report.pushed_elsewhere || !report.undecided.is_empty() {
        Verdict::Inconclusive
    } else {
        Verdict::Holds
    };
    let pages = pages::write(args, &report.findings)?;
    let violations = report.findings.iter().zip(&pages).map(|(finding, page)| {
        let mut entry = args.entry(finding);
        entry["history"] = finding.account.entries.iter().map(|it| it.text.as_str()).collect();
        entry["page"] = page.to_string_lossy().into();
        entry["kept"] = finding.kept.as_ref().map(|path| path.to_string_lossy()).into();
        entry
    });
    let keys = json!({
        "trials": report.trials, "kill_points": report.kill_points, "torn": report.torn(),
        "unrecovered": report.unrecovered(), "lost_pushes": report.lost_pushes(),
        "pushes": report.pushes, "refused_pushes": report.refused_pushes,
        "layers": report.layers, "steps": report.steps.len(), "step_list": report.steps,
        "properties": Vec::from_iter(report.properties.iter().map(|it| it.name())),
        "undecided": Vec::from_iter(report.undecided.iter().map(|it| args.entry(it))),
        "traced": report.traced, "pushed_elsewhere": report.pushed_elsewhere,
        "raced_reads": report.raced_reads, "interrupted": interrupted,
    });
    let ending = match verdict {
        _ if interrupted => "\nInterrupted before every case was tried.\n",
        Verdict::Holds if args.only.is_some() => "\nIt did no harm.\n",
        Verdict::Holds => "\nEvery property that was judged holds.\n",
        Verdict::Inconclusive | Verdict::Diverged | Verdict::Violated => "",
    };
    let text = text::describe(args, &report, &pages) + ending;
    Ok(Output::new(verdict, violations.collect(), keys, text))
}
