//! `forecast`: how long changes would wait, for each number of slots.

mod plot;

use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use serde_json::json;
use stackwright_core::MAX_BATCH;
use stackwright_core::batch::MAX_SLOTS;
use stackwright_sim::{Forecast, Waits};

use super::output::{BadInput, Output, quoted};
use super::run::seeds::parse_range;

const MAX_CHANGES: u64 = 10_000;
const MAX_SEEDS: u64 = 10_000;
const CHECK_TIMES: RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_secs(7 * 24 * 3600);

#[derive(clap::Args)]
pub(super) struct Args {
    /// How many checks may run at once. The table also has fewer
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = up_to(MAX_SLOTS as u64))]
    slots: usize,
    /// The most entries in a batch
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = up_to(MAX_BATCH as u64))]
    batch: usize,
    /// How many changes are queued in an hour
    #[arg(long, value_name = "R", default_value_t = 9.0, value_parser = within(0.001..=1e6))]
    per_hour: f64,
    /// How long a check takes, such as `20m`. A bare number is seconds
    #[arg(long, value_name = "T", default_value = "20m", value_parser = check_time)]
    check_time: Duration,
    /// The share of changes that fail every check
    #[arg(long, value_name = "P", default_value_t = 0.05, value_parser = within(0.0..=1.0))]
    bad: f64,
    /// The chance that a good commit fails a check
    #[arg(long, value_name = "P", default_value_t = 0.0, value_parser = within(0.0..=0.9))]
    flaky: f64,
    /// How many changes each seed queues
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = up_to(MAX_CHANGES))]
    changes: usize,
    /// The seeds
    #[arg(long, value_name = "A..B", default_value = "0..40", value_parser = parse_range)]
    seeds: Range<u64>,
    /// Also write a page that plots waits against slots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

fn up_to(limit: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=limit)
}

fn within(range: RangeInclusive<f64>) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.trim().parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("expected a number from {} to {}", range.start(), range.end()))
    }
}

fn check_time(text: &str) -> Result<Duration, &'static str> {
    let time =
        text.trim().parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    time.ok()
        .filter(|time| CHECK_TIMES.contains(time))
        .ok_or("expected a time from 1ms to 7d, such as `20m`")
}

impl Args {
    fn forecast(&self, slots: usize) -> Forecast {
        let mut it = Forecast::default();
        (it.slots, it.batch, it.per_hour, it.check_time) =
            (slots, self.batch, self.per_hour, self.check_time);
        (it.bad, it.flaky, it.changes, it.seeds) =
            (self.bad, self.flaky, self.changes, self.seeds.clone());
        it
    }

    fn describe(&self) -> String {
        let percent = |share: f64| (share * 1e5).round() / 1e3;
        format!(
            "{} changes an hour, {}% of them bad. A check takes {}, and flakes {}% of the time.",
            self.per_hour,
            percent(self.bad),
            humantime::format_duration(self.check_time),
            percent(self.flaky),
        )
    }
}

const COLUMNS: [&str; 5] =
    ["Slots", "Median wait", "95th percentile", "Checks per change", "Good ejected"];

fn cells(waits: &Waits, check_time: Duration) -> [String; 5] {
    let wait = |seconds: Option<f64>| {
        let Some(seconds) = seconds else { return "none landed".into() };
        let (number, unit) = if seconds < 120.0 { (seconds, "s") } else { (seconds / 60.0, "min") };
        format!("{number:.1} {unit} ({:.2} checks)", seconds / check_time.as_secs_f64())
    };
    [
        waits.slots.to_string(),
        wait(waits.median_seconds),
        wait(waits.p95_seconds),
        format!("{:.2}", waits.checks_per_change),
        format!("{:.2}%", waits.good_ejected * 100.0),
    ]
}

pub(super) fn run(args: &Args) -> Result<Output, BadInput> {
    if args.seeds.end - args.seeds.start > MAX_SEEDS {
        return Err(BadInput(format!("a forecast takes at most {MAX_SEEDS} seeds")));
    }
    let fewer = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48].into_iter().filter(|&it| it < args.slots);
    let rows = std::thread::scope(|scope| {
        let start =
            |slots| scope.spawn(move || args.forecast(slots).run().map_err(|it| it.to_string()));
        let threads = Vec::from_iter(fewer.chain([args.slots]).map(start));
        let joined = threads
            .into_iter()
            .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.collect::<Result<Vec<_>, _>>()
    });
    let rows = match rows {
        Ok(rows) => rows,
        Err(fault) => {
            let text = format!("The queue has a fault: {fault}\n");
            return Ok(Output { text, json: json!({ "error": fault }), code: 1 });
        }
    };

    let table = Vec::from_iter(rows.iter().map(|waits| cells(waits, args.check_time)));
    let mut text = format!("{}\n\n", args.describe());
    for [slots, median, p95, checks, ejected] in [COLUMNS.map(String::from)].iter().chain(&table) {
        text += &format!("{slots:>5}  {median:>26}  {p95:>26}  {checks:>17}  {ejected:>12}\n");
    }
    if let Some(path) = &args.html {
        let page = plot::page(&args.describe(), &rows, &table, args.check_time);
        std::fs::write(path, page).map_err(BadInput::in_file(path))?;
        text += &format!("\nThe plot is in {}\n", quoted(path));
    }
    let mut json = json!(rows.last());
    json["by_slots"] = json!(rows);
    Ok(Output { text, json, code: 0 })
}
