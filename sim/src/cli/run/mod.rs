//! `run`: seeded fault injection.

mod report;
pub(super) mod seeds;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use stackwright_model::Flaw;
use stackwright_sim::{FreeRuns, LockstepRuns, Runs, Simulation, Tier};

use super::design::{DesignArgs, PropertyArgs, Threads, one_of};
use super::html;
use super::output::{BadInput, Output, Traces, count};
use super::progress::Log;
use report::Report;
use seeds::NO_END;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Run whole nodes under madsim's own scheduling, with no model beside them. A flaw of the node implies it
    #[arg(long)]
    free: bool,
    /// Run this one seed
    #[arg(long, value_name = "N", conflicts_with_all = ["seeds", "duration"], value_parser = clap::value_parser!(u64).range(..u64::MAX))]
    seed: Option<u64>,
    /// Run the seeds from A up to, but not including, B. `A..` has no end [default: 0..1000, or with --for, from a random seed on]
    #[arg(long, value_name = "A..B", value_parser = seeds::parse_range)]
    seeds: Option<Range<u64>>,
    /// Stop after this long, such as 90s, 10m or 8h
    #[arg(long = "for", value_name = "TIME", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// Where the repositories live
    #[arg(long, default_value = "memory", value_parser = one_of::<Tier>())]
    git: Tier,
    /// Run only the Ith of N equal shares of the seeds, where I counts from 1
    #[arg(long, value_name = "I/N", default_value = "1/1", value_parser = seeds::parse_shard)]
    shard: (u64, u64),
    /// Carry on after the lowest failing seed, and keep one trace for each kind of failure
    #[arg(long)]
    keep_going: bool,
    /// Exit with 3 if a recovery path, a marked path or a `sometimes` property is never reached
    #[arg(long)]
    require_marks: bool,
    /// Write a page that steps through the failures, or through the run of one --seed
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    design: DesignArgs,
    #[command(flatten)]
    properties: PropertyArgs,
    #[command(flatten)]
    threads: Threads,
}

impl Args {
    fn is_free(&self) -> bool {
        self.free || !self.design.node_flaws().is_empty()
    }

    fn runs(&self) -> Runs {
        let given = self.seed.map(|seed| seed..seed + 1).or(self.seeds.clone());
        let mut runs = Runs::new(given.unwrap_or_else(|| match self.duration {
            Some(_) => seeds::random()..NO_END,
            None => 0..1000,
        }));
        (runs.shard, runs.flaws, runs.tier) = (self.shard, self.design.flaws(), self.git);
        runs.node_flaws = self.design.node_flaws();
        runs.selection = self.properties.selection();
        (runs.threads, runs.keep_going) = (self.threads.count(), self.keep_going);
        runs
    }
}

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub(super) fn run(args: &Args, traces: &Traces) -> Result<Output, BadInput> {
    if !args.is_free() {
        campaign::<LockstepRuns>(args, traces)
    } else if args.design.flaws().contains(&Flaw::NoExclusion) {
        Err(BadInput(
            "free runs use the shipped store, whose own keys rule out `no-exclusion`".into(),
        ))
    } else {
        campaign::<FreeRuns>(args, traces)
    }
}

fn campaign<S: Simulation>(args: &Args, traces: &Traces) -> Result<Output, BadInput> {
    args.html.as_deref().map(html::try_folder).transpose()?;
    ctrlc::set_handler(|| INTERRUPTED.store(true, Relaxed))?;
    let (runs, start, mut log) = (args.runs(), Instant::now(), Log::new());
    if runs.seeds.end == NO_END {
        log.note(format_args!("Starting at seed {}", runs.seeds.start));
    }
    let (mut files, mut unwritten) = (Vec::new(), None);
    let summary = runs.run_as::<S>(|so_far| {
        // Written at once, a trace outlives a campaign that is killed.
        for failure in &so_far.failures[files.len()..] {
            let (seed, kind) = (failure.seed, &failure.kind);
            let name = format!("{}-seed-{seed}", args.design.name());
            match traces.write(&name, &failure.trace.to_string()) {
                Ok(file) => {
                    if args.keep_going {
                        log.note(format_args!("Seed {seed} fails ({kind}): {}", file.display()));
                    }
                    files.push(file);
                }
                Err(BadInput(why)) => {
                    unwritten = Some(BadInput(format!("seed {seed} fails, but {why}")));
                    return false;
                }
            }
        }
        log.tick(|| {
            let [runs, steps, failed] = [so_far.runs, so_far.steps, so_far.failed()].map(count);
            format!("{runs} runs, {steps} steps, {failed} failed, next seed {}", so_far.next_seed)
        });
        !INTERRUPTED.load(Relaxed) && args.duration.is_none_or(|limit| start.elapsed() < limit)
    })?;
    unwritten.map_or(Ok(()), Err)?;
    let (seconds, interrupted) = (start.elapsed().as_secs_f64(), INTERRUPTED.load(Relaxed));
    let write = |path| html::campaign::write(&runs, args.is_free(), &summary, &files, path);
    let page = args.html.as_deref().map(write).transpose()?;
    let mut output =
        Report::<S> { args, runs: &runs, summary, files, seconds, interrupted }.output()?;
    output.text.extend(page);
    Ok(output)
}
