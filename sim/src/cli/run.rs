//! `run`: seeded fault injection.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde_json::json;
use stackwright_sim::{Replayed, Runs, Summary, Tier};

use super::design::{DesignArgs, Threads, one_of};
use super::output::{BadInput, Output, Traces, Verdict, count};
use super::progress::Progress;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Run this one seed
    #[arg(long, value_name = "N", conflicts_with_all = ["seeds", "duration"], value_parser = clap::value_parser!(u64).range(..u64::MAX))]
    seed: Option<u64>,
    /// Run the seeds from A up to, but not including, B [default: 0..1000, or no end with --for]
    #[arg(long, value_name = "A..B", value_parser = seeds)]
    seeds: Option<Range<u64>>,
    /// Stop after this long, such as 90s, 10m or 8h
    #[arg(long = "for", value_name = "TIME", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// Where the repositories live
    #[arg(long, default_value = "memory", value_parser = one_of::<Tier>())]
    git: Tier,
    /// Run only the Ith of N equal shares of the seeds, where I counts from 1
    #[arg(long, value_name = "I/N", default_value = "1/1", value_parser = shard)]
    shard: (u64, u64),
    /// Carry on after the lowest failing seed
    #[arg(long)]
    keep_going: bool,
    #[command(flatten)]
    design: DesignArgs,
    #[command(flatten)]
    threads: Threads,
}

fn pair(text: &str, separator: &str) -> Option<(u64, u64)> {
    let (first, second) = text.split_once(separator)?;
    first.trim().parse().ok().zip(second.trim().parse().ok())
}

fn seeds(text: &str) -> Result<Range<u64>, &'static str> {
    pair(text, "..")
        .map(|(start, end)| start..end)
        .filter(|range| !range.is_empty())
        .ok_or("expected A..B with A below B, such as 0..2000")
}

fn shard(text: &str) -> Result<(u64, u64), &'static str> {
    pair(text, "/")
        .filter(|&(index, total)| (1..=total).contains(&index))
        .ok_or("expected I/N with I from 1 to N, such as 1/4")
}

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// A heading, and under it what was counted and what never was.
fn section(heading: &str, counts: impl Iterator<Item = (String, u64)>) -> String {
    let (seen, never): (Vec<_>, Vec<_>) = counts.partition(|(_, times)| *times > 0);
    let cells: Vec<_> =
        seen.iter().map(|(name, times)| format!("{:>12} {name:28}", count(times))).collect();
    let rows: String =
        cells.chunks(2).map(|row| format!("{}\n", row.concat().trim_end())).collect();
    let never: Vec<_> = never.into_iter().map(|(name, _)| name).collect();
    format!(
        "\n{heading}\n{rows}{}",
        if never.is_empty() { String::new() } else { format!("  Never: {}\n", never.join(", ")) }
    )
}

fn phases(summary: &Summary) -> impl Iterator<Item = (String, u64)> {
    summary.phases.iter().map(|((kind, phase), &times)| (format!("{kind}/{phase}"), times))
}

fn describe(summary: &Summary) -> String {
    let named = |(name, times): (&&str, &u64)| (name.to_string(), *times);
    section("Faults injected", summary.faults.iter().map(named))
        + &section("Phases written", phases(summary))
        + &section("Recovery paths taken", summary.recoveries.iter().map(named))
        + &section(
            "Runs that reached each `sometimes` property",
            summary.sometimes.iter().map(named),
        )
}

pub(super) fn run(args: &Args, traces: &Traces) -> Result<Output, BadInput> {
    let endless = if args.duration.is_some() { u64::MAX } else { 1000 };
    let mut runs = Runs::new(
        args.seed.map(|seed| seed..seed + 1).or(args.seeds.clone()).unwrap_or(0..endless),
    );
    (runs.shard, runs.flaws, runs.tier) = (args.shard, args.design.flaws(), args.git);
    (runs.threads, runs.keep_going) = (args.threads.count(), args.keep_going);

    ctrlc::set_handler(|| INTERRUPTED.store(true, Relaxed))?;
    let (start, progress) = (Instant::now(), Progress::new());
    let mut shown = start;
    let summary = runs.run(|so_far| {
        if shown.elapsed() > Duration::from_millis(200) {
            shown = Instant::now();
            progress.show(format_args!(
                "{} runs, {} steps, {} failed",
                count(so_far.runs),
                count(so_far.steps),
                so_far.failures.len()
            ));
        }
        !INTERRUPTED.load(Relaxed) && args.duration.is_none_or(|limit| start.elapsed() < limit)
    })?;
    drop(progress);

    let (seconds, interrupted, digest) = (
        start.elapsed().as_secs_f64(),
        INTERRUPTED.load(Relaxed),
        format!("{:016x}", summary.digest),
    );
    let mut text = format!(
        "Design {}, git in {}: {} runs and {} steps in {seconds:.1} s, digest {digest}\n{}",
        args.design.name(),
        args.git,
        count(summary.runs),
        count(summary.steps),
        describe(&summary),
    );
    let mut verdict = if interrupted { Verdict::Inconclusive } else { Verdict::Holds };
    let (mut violations, mut divergences) = (Vec::new(), Vec::new());
    for (index, failure) in summary.failures.iter().enumerate() {
        let seed = failure.seed;
        let saved = traces.save(&format!("{}-seed-{seed}", args.design.name()), &failure.trace);
        let mut saved =
            saved.map_err(|BadInput(why)| BadInput(format!("seed {seed} fails, but {why}")))?;
        verdict = verdict.max((&failure.replayed).into());
        saved.violation["seed"] = seed.into();
        text += &match &failure.replayed {
            Replayed::Diverged { step, difference } => {
                divergences.push(json!({ "seed": seed, "step": step, "difference": difference, "trace": saved.violation["trace"] }));
                format!(
                    "\nSeed {seed}: the engine diverged from the model at step {step} of {}: {difference}\n",
                    saved.path.display()
                )
            }
            Replayed::Holds | Replayed::Violated(_) => {
                violations.push(saved.violation);
                if index == 0 {
                    format!("\nSeed {seed} fails. Shrunk:\n\n{}", saved.text)
                } else {
                    format!("Seed {seed} fails too: {}\n", saved.path.display())
                }
            }
        };
    }
    let held = match runs.flaws[..] {
        [flaw] => format!(
            "No run broke {}, the only property that counts with this flaw.",
            flaw.property()
        ),
        _ => "Every property held, and every run came to rest.".to_owned(),
    };
    text += &match verdict {
        Verdict::Holds if summary.runs == 0 => "\nThis shard has no seed, so nothing ran.\n".into(),
        Verdict::Holds => format!("\n{held}\n"),
        Verdict::Inconclusive => format!("\nInterrupted after the runs above. {held}\n"),
        Verdict::Diverged | Verdict::Violated => String::new(),
    };
    let keys = json!({
        "runs": summary.runs, "steps": summary.steps, "seconds": seconds, "faults": summary.faults, "digest": digest,
        "phases": phases(&summary).collect::<std::collections::BTreeMap<_, _>>(), "recoveries": summary.recoveries, "sometimes": summary.sometimes,
        "divergences": divergences, "interrupted": interrupted,
    });
    Ok(Output::new(verdict, violations, keys, text))
}
