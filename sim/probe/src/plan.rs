//! The faults that are tried on a reference run's steps, and what each is judged by.

use crate::Property::{self, *};
use crate::case::Fault;
use crate::director::{Kind, Step};
use crate::queue::{BASE, HEADS};
use crate::reference::Reference;

impl Reference<'_> {
    pub(crate) fn faults(&self) -> Vec<Fault> {
        let mut faults = Vec::from_iter(self.template.set.map(|_| Fault::Alone));
        for (number, step) in (1..).zip(&self.steps) {
            faults.extend(match (self.template.set, step.kind) {
                (Some(_), Kind::Change) => self.faults_in_a_landing(number, &step.words),
                _ => self.faults_at(number, step),
            });
        }
        let is_queue = self.template.set.is_some();
        for (branch, &reads) in &self.reads {
            if is_queue || self.layers.contains(branch) {
                faults.extend((1..=reads).map(|read| Fault::RaceRead(read, branch.clone())));
            }
        }
        if !is_queue && !self.template.probe.remote {
            faults.extend(self.layers.iter().filter_map(|layer| self.push_while_down(layer)));
        }
        faults
    }

    /// A kill when a local layer's new tip has been worked out and is about to be written, and then
    /// a push to it. The re-run must not trust what was worked out.
    fn push_while_down(&self, layer: &str) -> Option<Fault> {
        let first = |file: &str| {
            let is_it = |step: &Step| step.words.trim_end_matches(".lock").ends_with(file);
            self.steps.iter().position(is_it)
        };
        let files = [&format!(" refs/heads/{layer}"), " packed-refs", " reftable/tables.list"];
        let place = files.into_iter().find_map(first)?;
        Some(Fault::KillBefore(place + 1, Some(layer.to_owned())))
    }

    /// The branches that someone pushes to.
    pub(crate) fn raced(&self) -> Vec<String> {
        if self.template.set.is_some() {
            return vec![BASE.to_owned(), HEADS.to_owned()];
        }
        // A forced push of every branch overwrites the trunk too, though it does not move it.
        let trunk = self.start.trunk().filter(|_| self.template.probe.remote).map(str::to_owned);
        let trunk = trunk.filter(|trunk| !self.layers.contains(trunk));
        self.layers.iter().cloned().chain(trunk).collect()
    }

    /// A local queue is raced on the branch that it is about to lock, or to write with no lock, and
    /// killed after each write. The other moments leave its branches as one of these does.
    fn faults_in_a_landing(&self, number: usize, step: &str) -> Vec<Fault> {
        let file = step.split_once(' ').map_or(step, |(_, file)| file);
        let (is_lock, lock) = (file.ends_with(".lock"), format!("create {file}.lock"));
        let is_locked = self.steps[..number - 1].iter().any(|it| it.words == lock);
        let targets: &[_] = match file.trim_end_matches(".lock").strip_prefix("refs/heads/") {
            _ if is_locked => &[],
            Some(BASE) => &[BASE],
            Some(_) => &[HEADS],
            None if self.steps.iter().any(|it| it.words.ends_with(".lock")) => &[],
            None => &[BASE, HEADS],
        };
        let races = targets.iter().map(|&target| Fault::Race(number, target.to_owned()));
        let resumes = (targets == [BASE]).then(|| Fault::KillBefore(number, Some(BASE.to_owned())));
        races.chain(resumes).chain((!is_lock).then_some(Fault::KillAfter(number, None))).collect()
    }

    fn faults_at(&self, number: usize, step: &Step) -> Vec<Fault> {
        let (raced, updates) = (self.raced(), step.refs.len());
        let mut faults = vec![Fault::KillBefore(number, None)];
        // A fetch or a check changes nothing, so a kill after it is the kill before the next step.
        if step.kind == Kind::Change || updates > 0 {
            faults.push(Fault::KillAfter(number, None));
        }
        faults.extend(raced.iter().map(|branch| Fault::Race(number, branch.clone())));
        if matches!(step.kind, Kind::Fetch | Kind::Check) || updates > 0 {
            faults.push(Fault::Refuse(number, None));
        }
        if step.kind == Kind::Check && !self.template.probe.remote {
            faults.push(Fault::RaceTwice(number, BASE.to_owned()));
        }
        if updates == 0 {
            return faults;
        }

        let pushed = step.refs.iter().filter_map(|name| name.strip_prefix("refs/heads/"));
        let pushed = Vec::from_iter(pushed.filter(|name| self.start.get(name).is_some()));
        let is_pushed = |target: &&String| match self.template.set {
            Some(_) if *target == HEADS => pushed.iter().any(|&name| name != BASE),
            _ => pushed.contains(&target.as_str()),
        };
        if updates > 1 {
            faults.extend(pushed.iter().map(|&name| Fault::Refuse(number, Some(name.into()))));
        }
        faults.extend((0..=updates).map(|applied| Fault::Cut(number, applied, None)));
        for branch in raced.iter().filter(is_pushed) {
            faults.push(Fault::RaceDuring(number, branch.clone()));
            // The reference run never retries, so only this strikes a retry.
            faults.push(Fault::RaceTwice(number, branch.clone()));
            // A command that does not know how its push went must not simply force it again.
            faults.push(Fault::Cut(number, updates, Some(branch.clone())));
            faults.push(Fault::KillAfter(number, Some(branch.clone())));
            // Nor may a re-run trust what it had worked out before it was killed.
            faults.push(Fault::KillBefore(number, Some(branch.clone())));
        }
        faults
    }

    /// What a trial of this fault can show, among the properties that are wanted.
    pub(crate) fn properties(&self, fault: &Fault) -> Vec<Property> {
        let (probe, is_raced) = (self.template.probe, fault.raced().is_some());
        let can_show = |property: &Property| match property {
            NoLostPush => is_raced,
            NoHalfPublish | SuccessMeansPublished => !is_raced || probe.remote && fault.is_race(),
            // Nothing says what a re-run should make of someone's push.
            RerunRecovers => !is_raced,
            LandsOnlyGreen | LandsWhatWasQueued => true,
        };
        probe.judged().into_iter().filter(can_show).collect()
    }
}
