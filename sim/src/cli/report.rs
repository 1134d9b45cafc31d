//! `replay`, for the report of real jobs.

use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;
use stackwright_model::internals::Report;
use stackwright_model::{Trace, TraceError};
use stackwright_node::printable;
use stackwright_sim::{Replay, Replayed, Tier};

use super::html;
use super::output::{BadInput, Output, Traces, Verdict, how_to_look, told};
use super::replay::Args;

/// `None` if the file holds something else.
pub(super) fn read(path: &Path) -> Result<Option<Report>, TraceError> {
    Report::parse(&Trace::read_text(path)?)
}

fn indented(difference: &str) -> String {
    format!("  {}\n", difference.replace('\n', "\n  "))
}

/// Whether deciding otherwise at `event` avoids what the report breaks. What this build would have
/// done from there on is not on record, so no later decision may lie in between.
fn mends(report: &Report, event: usize) -> Result<(), &'static str> {
    let broken = report.violations.iter().map(|&(_, event)| event).min();
    let broken = broken
        .ok_or("Inconclusive: the report breaks no property, so there is nothing to mend.")?;
    let between = event + 1..broken;
    match report.steps.iter().any(|step| step.row.is_some() && between.contains(&step.event)) {
        true => Err(
            "Inconclusive: that comes before the decision that went wrong, which was never put to this build.",
        ),
        false => Ok(()),
    }
}

pub(super) fn replay(given: &Report, args: &Args, traces: &Traces) -> Result<Output, BadInput> {
    let parting = given.divergence.as_ref().filter(|_| args.fixed);
    let cut = parting.map(|_| given.until_divergence()).transpose()?;
    let report = cut.as_ref().unwrap_or(given);
    let replayed = Replay::report(report, Tier::Disk, args.keep.as_deref())?;

    let start = report.start_time().map(|start| {
        let start = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(start));
        format!(" It begins at {start}, and its times are in UTC.")
    });
    let setting = format!(
        "Replaying the report of {} on a real repository, with stand-ins for its commits.{}\n\
         Steps are numbered by the report's events. Those marked (guess) are not on record.",
        report.subject,
        start.unwrap_or_default()
    );
    let mut text = format!("{setting}\n\n{}\n", told(&report.story(), args.verbose));
    let (mut verdict, mut divergence, mut parted) = (Verdict::from(&replayed), json!(null), None);
    for (property, event) in &report.violations {
        text += &format!("The report's own history breaks {property} by event {event}.\n");
    }
    let departure = match (&replayed, &given.divergence) {
        (Replayed::Diverged { step, difference }, _) => Some((*step, difference)),
        (_, divergence) => divergence.as_ref().map(|it| (it.event, &it.difference)),
    };
    match (departure, parting) {
        (Some((event, difference)), Some(_)) if replayed == Replayed::Holds => {
            text +=
                &format!("This build does otherwise at event {event}:\n{}", indented(difference));
            let conclusion = match mends(given, event) {
                Ok(()) => {
                    "Until then every property holds, so this build does not repeat the incident."
                }
                Err(why) => {
                    verdict = Verdict::Inconclusive;
                    why
                }
            };
            text += &format!("{conclusion}\n");
            parted = Some((event, conclusion));
        }
        (Some((event, difference)), _) => {
            text += &format!(
                "This build does not explain event {event} of the report:\n{}",
                indented(difference)
            );
            text += "Either the report was edited, or the build that made it decides otherwise.\n";
            divergence = json!({ "event": event, "difference": difference });
        }
        (None, _) if replayed == Replayed::Holds => {
            text += "The shipped core makes the same decisions, the repository gives the same answers, \
                     and every property that a report can show holds.\n";
        }
        (None, _) => text += "This build makes the same decisions.\n",
    }
    text.extend(args.keep.as_deref().map(how_to_look));
    if let Some(path) = &args.html {
        let mut run = html::report::run(report, &replayed, verdict);
        if let Some((event, conclusion)) = parted {
            run.verdict.title = format!("This build does otherwise at event {event}");
            run.verdict.wording = conclusion.into();
            run.open_at = Some(run.steps.len());
        }
        run.notes.extend(given.violations.iter().map(|(property, event)| {
            format!("The whole report breaks {property} by event {event}.")
        }));
        run.notes.extend(setting.lines().map(String::from));
        text += &html::write(&run.into(), path)?;
    }
    let name = if args.fixed { "fixed" } else { "replayed" };
    let saved = traces.is_wanted().then(|| traces.write(name, &report.to_string())).transpose()?;
    let violations = report.violations.iter().map(|(property, event)| {
        json!({ "property": property, "event": event, "trace": args.trace.to_string_lossy() })
    });
    let story = report.steps.iter().filter(|step| args.verbose || !step.is_routine).map(|step| {
        json!({ "event": step.event, "job": step.job, "text": step.text, "guess": step.is_guess })
    });
    let mut keys = json!({
        "trace": saved.map(|saved| saved.to_string_lossy().into_owned()), "steps": report.steps.len(),
        "divergence": divergence, "parts_at": parted.map(|(event, _)| event), "story": Vec::from_iter(story),
    });
    super::placement::add_keys(&mut keys, None);
    // The file may be a stranger's, and must not be able to drive the terminal.
    Ok(Output::new(verdict, violations.collect(), keys, printable(&text)))
}
