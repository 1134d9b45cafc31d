//! `check`: the exhaustive search, with a verdict for each property.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use serde_json::{Value, json};
use stackwright_model::{self as model, Bounds, Mistake, Outcome, Property, Search};

use super::design::{DesignArgs, judged};
use super::output::{BadInput, Output, Saved, Traces, Verdict, count, quoted};
use super::progress::Progress;
use super::searches::SearchArgs;

/// Runs a search, showing its progress.
pub(super) fn search(search: Search<'_>, bounds: &Bounds) -> Result<Outcome, Mistake> {
    let (progress, start) = (Progress::new(), Instant::now());
    let show = |states| {
        progress.show(format_args!(
            "{}: {} states after {} s",
            bounds.model,
            count(states),
            start.elapsed().as_secs()
        ))
    };
    search.progress(&show).try_run()
}

/// What the searches so far have made of one property.
struct Standing {
    verdict: Verdict,
    /// Why it is inconclusive.
    reason: Option<String>,
    /// Its first counterexample.
    trace: Option<String>,
}

/// What the searches so far have come to.
#[derive(Default)]
struct Results {
    standings: BTreeMap<Property, Standing>,
    violations: Vec<Value>,
}

/// A heading, and names that wrap beneath it.
fn paragraph(heading: &str, names: &[Property]) -> String {
    let mut lines = vec![String::new()];
    for name in names {
        match lines.last_mut().filter(|line| line.len() < 76) {
            Some(line) => *line += &format!(" {name}"),
            None => lines.push(format!(" {name}")),
        }
    }
    format!("{heading}:\n {}\n", lines.join("\n "))
}

impl Results {
    fn note(&mut self, property: Property, standing: Standing) {
        if self.standings.get(&property).is_none_or(|was| was.verdict < standing.verdict) {
            self.standings.insert(property, standing);
        }
    }

    /// Takes in a search, and gives its verdicts as text, with its first counterexample.
    fn add(
        &mut self,
        outcome: &Outcome,
        design: &DesignArgs,
        traces: &Traces,
    ) -> Result<(String, Option<Saved>), BadInput> {
        let (mut text, mut first) = (String::new(), None);
        let (mut holding, mut open) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for &(property, ref verdict) in &outcome.properties {
            let (verdict, reason, trace) = match verdict {
                model::Verdict::Holds => {
                    holding.push(property);
                    (Verdict::Holds, None, None)
                }
                model::Verdict::Inconclusive(why) => {
                    open.entry(why).or_default().push(property);
                    (Verdict::Inconclusive, Some(why.clone()), None)
                }
                model::Verdict::Violated(trace) => {
                    let name = match design.flaws().len() == 1 && first.is_none() {
                        true => design.name(),
                        false => format!("{}-{property}", design.name()),
                    };
                    let saved = traces.save(&name, trace)?;
                    text += if first.is_none() { "Violated:\n" } else { "" };
                    text += &format!("  {property:24} {}\n", quoted(&saved.path));
                    self.violations.push(saved.violation.clone());
                    let path = saved.path.to_string_lossy().into_owned();
                    first.get_or_insert(saved);
                    (Verdict::Violated, None, Some(path))
                }
            };
            self.note(property, Standing { verdict, reason, trace });
        }
        for (why, names) in open {
            text += &paragraph(&format!("Inconclusive, because {why}"), &names);
        }
        if !holding.is_empty() {
            text += &paragraph("Holds", &holding);
        }
        Ok((text, first))
    }

    fn breaks(&self, property: Property) -> bool {
        self.standings.get(&property).is_some_and(|it| it.verdict == Verdict::Violated)
    }
}

pub(super) fn run(args: &SearchArgs, traces: &Traces) -> Result<Output, BadInput> {
    let (start, design, selection) = (Instant::now(), &args.design, args.properties.selection());
    let (mut results, mut sections, mut reached) =
        (Results::default(), Vec::new(), BTreeSet::new());
    let (mut states, mut reason) = (0, None);
    for bounds in args.bounds()? {
        let outcome = search(args.search(bounds, states), &bounds)?;
        states += outcome.states;
        let (verdicts, first) = results.add(&outcome, design, traces)?;
        let (name, seen) = (design.name(), count(outcome.states));
        let summary = match outcome.verdict {
            model::Verdict::Holds => {
                let names = Vec::from_iter(outcome.reached.iter().map(ToString::to_string));
                let (judged, list) = (judged(&selection), names.join(", "));
                reached.extend(names);
                format!("{judged} holds in all {seen} states.\nReached: {list}")
            }
            model::Verdict::Violated(_) => format!("Found a counterexample in {seen} states."),
            model::Verdict::Inconclusive(why) => {
                format!("Inconclusive: {}.", reason.insert(why))
            }
        };
        let story = first.map_or(String::new(), |saved| format!("\n{}", saved.text));
        sections.push(format!("Design {name}, {bounds}\n{summary}\n{verdicts}{story}"));
        if reason.is_some() {
            break;
        }
    }
    for flaw in design.named().collect::<BTreeSet<_>>() {
        if selection.has(flaw.property()) && !results.breaks(flaw.property()) && reason.is_none() {
            sections.push(format!(
                "This search does not expose {flaw}. `check --flaw {flaw}` alone does.\n"
            ));
        }
    }
    let verdict = results.standings.values().map(|it| it.verdict).max().unwrap_or(Verdict::Holds);
    let properties = results.standings.iter().map(|(property, Standing { verdict, reason, trace })| {
        json!({ "property": property, "verdict": verdict.to_string(), "reason": reason, "trace": trace })
    });
    let keys = json!({
        "states": states, "seconds": start.elapsed().as_secs_f64(), "reached": reached,
        "reason": reason, "properties": Vec::from_iter(properties),
    });
    Ok(Output::new(verdict, results.violations, keys, sections.join("\n")))
}
