//! Decides each property, by as few passes over a search's scripts as that takes.

use std::collections::BTreeSet;

use super::space::Space;
use super::sweep::{Counterexample, Sweep};
use super::{Mistake, Outcome, Search, Verdict};
use crate::bounds::Script;
use crate::own::Reads;
use crate::property::{Findings, Property};
use crate::trace::Trace;
use crate::world::Setting;

const STOPPED: &str = "the search ended at its first counterexample";
const ENDLESS: &str = "the design can go round in circles, so the past that is read has no end";
const UNCONFIRMED: &str = "it met a counterexample that does not replay";
const STATES_TO_CONFIRM: usize = 1_000_000;

/// The built-in properties, or the added ones. Those see more, and so need states of their own.
struct Part {
    properties: Vec<Property>,
    /// For added properties, how much of the past they have read.
    kept: Option<Reads>,
    scripts: Vec<Progress>,
    /// Why some script has not been searched to its end, if that is so.
    doubt: String,
}

/// How far one part has got with one script.
#[derive(Clone, Default)]
struct Progress {
    states: usize,
    is_whole: bool,
    /// The properties that some step broke.
    broken: BTreeSet<Property>,
}

pub(super) struct Inquiry<'a> {
    search: &'a Search<'a>,
    pub(super) scripts: Vec<Script>,
    parts: Vec<Part>,
    /// Each with the index of its script.
    pub(super) found: Vec<(usize, Counterexample)>,
    findings: Findings,
    missed: Vec<&'static str>,
}

impl<'a> Inquiry<'a> {
    pub(super) fn run(search: &'a Search<'a>) -> Result<Self, Mistake> {
        let (own, built_in): (Vec<_>, _) = search.judged()?.into_iter().partition(|it| it.is_own());
        let (scripts, missed) =
            (search.bounds.scripts(), Vec::from_iter(search.design.own_sometimes()));
        let part = |properties, kept| Part {
            properties,
            kept,
            scripts: vec![Progress::default(); scripts.len()],
            doubt: STOPPED.into(),
        };
        let mut parts = Vec::from_iter((!built_in.is_empty()).then(|| part(built_in, None)));
        if !(own.is_empty() && missed.is_empty()) {
            let is_first = search.preferred.first().is_some_and(|it| own.contains(it));
            parts.insert(if is_first { 0 } else { parts.len() }, part(own, Some(Reads::default())));
        }
        let (found, findings) = Default::default();
        let mut inquiry = Self { search, scripts, parts, found, findings, missed };
        for part in 0..inquiry.parts.len() {
            inquiry.look_for_the_first(part)?;
            inquiry.survey(part)?;
            inquiry.retrace(part)?;
        }
        Ok(inquiry)
    }

    fn is_over(&self) -> bool {
        !self.found.is_empty() && self.search.further == 0
    }

    fn has_found(&self, property: Property) -> bool {
        self.found.iter().any(|(_, found)| found.property == property)
    }

    fn unfinished(&self, part: usize) -> Vec<usize> {
        (0..self.scripts.len()).filter(|&at| !self.parts[part].scripts[at].is_whole).collect()
    }

    /// Looks for each preferred property in turn, or with none, for any.
    fn look_for_the_first(&mut self, part: usize) -> Result<(), Mistake> {
        let all = self.parts[part].properties.clone();
        let preferred = self.search.preferred.iter().filter(|it| all.contains(it));
        let mut rounds = Vec::from_iter(preferred.map(|&property| vec![property]));
        if rounds.is_empty() && self.found.is_empty() {
            rounds.push(all);
        }
        for watched in rounds {
            let scripts = &self.parts[part].scripts;
            if self.is_over()
                || watched.iter().any(|it| scripts.iter().any(|at| at.broken.contains(it)))
            {
                continue;
            }
            let further = self.search.further.saturating_mul(10);
            let mut left = if self.found.is_empty() { usize::MAX } else { further };
            for script in self.unfinished(part) {
                let found = self.found.len();
                self.sweep(part, script, &watched, left.min(self.allowance(part, script)))?;
                if self.found.len() > found {
                    break;
                }
                left = left.saturating_sub(self.parts[part].scripts[script].states);
            }
        }
        Ok(())
    }

    /// After a counterexample, goes through what is left, and only notes what breaks. No script gets
    /// more than half of the states that remain, since any of them may have no end.
    fn survey(&mut self, part: usize) -> Result<(), Mistake> {
        let is_decided = self.parts[part].properties.iter().all(|&it| self.has_found(it));
        if self.found.is_empty() || self.is_over() || is_decided {
            return Ok(());
        }
        let (scripts, mut left) = (self.unfinished(part), self.search.further);
        for (done, &script) in scripts.iter().enumerate() {
            let share = left / (scripts.len() - done).min(2);
            self.sweep(part, script, &[], share.min(self.allowance(part, script)))?;
            left -= self.parts[part].scripts[script].states.min(share);
        }
        Ok(())
    }

    /// Finds the steps for each property that was seen to break while it was not watched.
    fn retrace(&mut self, part: usize) -> Result<(), Mistake> {
        for script in 0..self.scripts.len() {
            let Progress { states, broken, .. } = self.parts[part].scripts[script].clone();
            let mut open = Vec::from_iter(broken);
            while !self.is_over() {
                open.retain(|&it| !self.has_found(it));
                let mut watched = open.clone();
                watched.retain(|&it| it != Property::ComesToRest);
                // A step that breaks a property ends a pass. A cycle shows only once it has ended.
                let limit = if watched.is_empty() { states } else { usize::MAX };
                let watched = if watched.is_empty() { open.clone() } else { watched };
                let before = self.found.len();
                if !watched.is_empty() {
                    self.sweep(part, script, &watched, limit)?;
                }
                if self.found.len() == before {
                    break;
                }
            }
        }
        Ok(())
    }

    /// How many states a script may have, beside those of all the others.
    fn allowance(&self, part: usize, script: usize) -> usize {
        let others = self.states() - self.parts[part].scripts[script].states;
        self.search.max_states.saturating_sub(others)
    }

    fn states(&self) -> usize {
        self.parts.iter().flat_map(|part| &part.scripts).map(|progress| progress.states).sum()
    }

    fn sweep(
        &mut self,
        index: usize,
        script: usize,
        watched: &[Property],
        limit: usize,
    ) -> Result<(), Mistake> {
        let Search { bounds, ref design, shortcuts, .. } = *self.search;
        let earlier = self.states() - self.parts[index].scripts[script].states;
        let part = &mut self.parts[index];
        let Sweep { states, findings, own, found, is_cut_short } = loop {
            let start = self.scripts[script].clone();
            let mut space = Space::new(start, bounds, design.clone(), part.kept, shortcuts);
            (space.watched, space.max_states) = (watched.to_vec(), limit);
            let sweep = self.search.sweep(space, part.kept.is_some(), earlier);
            match &mut part.kept {
                Some(kept) if !kept.has(sweep.own.needs) => *kept = *kept | sweep.own.needs,
                _ => break sweep,
            }
        };
        // A branch that only some of the repositories lack is no mistake.
        let exists = |name: &str| self.scripts.iter().any(|it| it.scenario.find(name).is_some());
        if let Some(unknown) = own.unknown.into_iter().find(|it| !exists(&it.branch)) {
            return Err(Mistake::UnknownBranch(unknown));
        }
        let progress = &mut part.scripts[script];
        progress.states = progress.states.max(states);
        progress.is_whole |= !(is_cut_short || own.is_endless || found.is_some());
        let broken = findings.broken().chain(own.broken);
        progress.broken.extend(broken.filter(|it| part.properties.contains(it)));
        if own.is_endless {
            part.doubt = ENDLESS.into();
        } else if is_cut_short && found.is_none() {
            let states = self.states();
            self.parts[index].doubt = format!("the search was stopped at {states} states");
        }
        self.findings |= findings;
        self.missed.retain(|name| !own.seen.contains(name));
        if let Some(found) = found {
            match self.confirmed(script, found, earlier) {
                Some(found) => self.found.push((script, found)),
                None if self.parts[index].doubt == STOPPED => {
                    self.parts[index].doubt = UNCONFIRMED.into()
                }
                None => {}
            }
        }
        Ok(())
    }

    /// A flawed design can come back to a commit whose job the search has forgotten, and then goes
    /// another way than its trace does. This looks again, forgetting nothing, if that has happened.
    fn confirmed(
        &self,
        script: usize,
        found: Counterexample,
        earlier: usize,
    ) -> Option<Counterexample> {
        let Search { bounds, ref design, .. } = *self.search;
        if self.trace(script, &found).rehearse(design).is_ok() {
            return Some(found);
        }
        let start = self.scripts[script].clone();
        let mut space = Space::new(start, bounds, design.clone(), Some(Reads::JOBS), false);
        (space.watched, space.max_states) = (vec![found.property], STATES_TO_CONFIRM);
        self.search.sweep(space, true, earlier).found
    }

    /// Why a part's passing would prove nothing, if it would not.
    fn doubt(&self, part: &Part) -> Option<String> {
        if !part.scripts.iter().all(|progress| progress.is_whole) {
            return Some(part.doubt.clone());
        }
        let missed = match part.kept {
            Some(_) => self.missed.clone(),
            // A flaw may remove the very step that a built-in `sometimes` property is about.
            None if !self.search.design.is_shipped => Vec::new(),
            None => {
                let mut expected = self.search.bounds.expected();
                expected.retain(|&one| self.findings.seen().all(|seen| seen != one));
                expected.into_iter().map(Into::into).collect()
            }
        };
        (!missed.is_empty()).then(|| format!("the search never reached {}", missed.join(", ")))
    }

    /// Each property that has no counterexample, with why it is not known to hold, unless it is.
    pub(super) fn unbroken(&self) -> impl Iterator<Item = (Property, Option<String>)> {
        self.parts.iter().flat_map(|part| {
            let doubt = self.doubt(part);
            part.properties.iter().filter(|&&it| !self.has_found(it)).map(move |&property| {
                let is_broken = part.scripts.iter().any(|it| it.broken.contains(&property));
                (property, doubt.clone().or_else(|| is_broken.then(|| part.doubt.clone())))
            })
        })
    }

    fn trace(&self, script: usize, found: &Counterexample) -> Trace {
        let Search { bounds, ref design, .. } = *self.search;
        let setting = Setting::new(self.scripts[script].scenario.clone(), design.clone());
        Trace {
            bounds: Some(bounds),
            violates: Some(found.property),
            loop_from: found.loop_from,
            ..Trace::from_steps(&setting, &found.steps)
        }
    }

    /// Violations come first, and among them those that were preferred.
    pub(super) fn outcome(&self) -> Outcome {
        let violated = |(script, found): &(usize, Counterexample)| {
            let trace = self.trace(*script, found);
            let shrunk = trace.shrunk_for(&self.search.design).unwrap_or(trace);
            (found.property, Verdict::Violated(Box::new(shrunk)))
        };
        let mut properties = Vec::from_iter(self.found.iter().map(violated));
        let rank = |property| self.search.preferred.iter().position(|&it| it == property);
        properties.sort_by_key(|&(property, _)| rank(property).unwrap_or(usize::MAX));
        let first = properties.first().map(|(_, verdict)| verdict.clone());
        let doubts = self.parts.iter().filter_map(|part| self.doubt(part));
        let doubt = doubts.chain(self.unbroken().filter_map(|(_, doubt)| doubt)).next();
        let verdict = |doubt: Option<_>| doubt.map_or(Verdict::Holds, Verdict::Inconclusive);
        properties.extend(self.unbroken().map(|(property, doubt)| (property, verdict(doubt))));
        Outcome {
            verdict: first.unwrap_or(verdict(doubt)),
            properties,
            states: self.states(),
            reached: self.findings.seen().collect(),
            missed: self.missed.clone(),
        }
    }
}
