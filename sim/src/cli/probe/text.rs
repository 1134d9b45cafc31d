//! A probe's report, for a terminal.

use std::path::PathBuf;

use stackwright_node::{inline, printable};
use stackwright_probe::{Finding, Report};

use super::Args;
use crate::cli::output::{count, quoted};

/// This many findings of each property are shown. The JSON has them all.
const SHOWN: usize = 3;

/// `pages` has the page of each finding.
pub(super) fn describe(args: &Args, report: &Report, pages: &[PathBuf]) -> String {
    if report.trials == 0 {
        return String::new();
    }
    let mut text = summary(args, report);
    for property in &report.properties {
        let findings = report.findings.iter().zip(pages);
        let findings = findings.filter(|(it, _)| it.case.property() == property.name());
        let entries = findings.enumerate().map(|(index, (finding, page))| {
            let mut lines = vec![inline(&finding.story)];
            if index == 0 {
                let entries = (1..).zip(&finding.account.entries);
                lines.extend(
                    entries.map(|(number, it)| format!("{number:>4}. {}", inline(&it.text))),
                );
            }
            lines.push(reproduction(args, finding));
            lines.push(format!("  Page: {}", quoted(page)));
            lines.extend(finding.kept.as_ref().map(|path| format!("  Kept: {}", quoted(path))));
            lines
        });
        text += &section(&format!("Violated: {property}"), entries.collect());
    }
    let undecided =
        report.undecided.iter().map(|it| vec![inline(&it.story), reproduction(args, it)]);
    text += &section("Undecided", undecided.collect());
    if report.pushed_elsewhere {
        let pushes = if report.traced { "pushes" } else { "has a remote that it may push to" };
        text += &format!(
            "\nThe command {pushes}, and only local branches were judged. Add --remote.\n"
        );
    }
    printable(&text)
}

fn summary(args: &Args, report: &Report) -> String {
    let place = if args.remote { " on origin" } else { "" };
    let steps = match (args.queue, args.remote) {
        (false, false) => "Steps that change a ref",
        (false, true) => "Fetches and pushes",
        (true, true) => "Fetches, pushes and checks",
        (true, false) if report.traced => "Checks, and steps that change a branch",
        (true, false) => "Without ptrace it is struck only during checks, of which there are",
    };
    let (layers, number) = (report.layers.join(", "), count(report.steps.len()));
    let layers = if layers.is_empty() { "nothing" } else { &layers };
    let mut text = format!("The command moves {layers}{place}. {steps}: {number}\n\n");
    if let Some(case) = &args.only {
        return text + &format!("Only {case} was tried.\n");
    }
    let refused = match report.refused_pushes {
        0 => String::new(),
        refused => format!("; a lock kept out {} more", count(refused)),
    };
    text += &format!(
        "Trials: {}, with {} kills and {} racing pushes{refused}\n",
        count(report.trials),
        count(report.kill_points),
        count(report.pushes),
    );
    for &property in &report.properties {
        let found = match report.count(property) {
            0 => "no finding".to_owned(),
            1 => "1 finding".to_owned(),
            many => format!("{} findings", count(many)),
        };
        text += &format!("  {:<25}{found}\n", property.name());
    }
    text
}

fn reproduction(args: &Args, finding: &Finding) -> String {
    format!("  {}", args.command_line(Some(&finding.case)))
}

fn section(heading: &str, entries: Vec<Vec<String>>) -> String {
    let shown = entries.iter().take(SHOWN).flatten().map(|line| format!("  {line}\n"));
    let shown = String::from_iter(shown);
    match entries.len().saturating_sub(SHOWN) {
        _ if entries.is_empty() => String::new(),
        0 => format!("\n{heading}\n{shown}"),
        more => format!("\n{heading}\n{shown}  and {} more, which --json lists\n", count(more)),
    }
}
