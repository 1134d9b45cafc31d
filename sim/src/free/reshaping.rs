//! What the command line makes of `sync`, `move` and `restack --tree`, and how people resolve conflicts.

use stackwright_git::refs::Refs;
use stackwright_node::{
    Clash, Place as Among, PortError, Reshape, ReshapeLayer, Resolution, Upstream, Verb, branch_ref,
};

use super::programs::REMOTE;
use super::script::{Command, Place, Reshaping, TRUNK};
use super::world::World;

/// Branches, each after the one that it sits on, and with that one's index.
pub(super) type Forest = Vec<(String, Option<usize>)>;

pub(super) fn upstream(branch: &str) -> Upstream {
    Upstream { remote: REMOTE.into(), branch: branch.into() }
}

impl Reshaping {
    pub(super) fn verb(&self) -> Verb {
        match self {
            Self::Sync { .. } => Verb::Sync,
            Self::Move { .. } => Verb::Move,
            Self::Tree { .. } => Verb::Restack,
        }
    }
}

impl World {
    /// The layers that have commits which the trunk lacks. Each sits on the layer that the newest of
    /// its other commits was written on.
    pub(super) fn forest(&self, place: Place) -> Forest {
        let (refs, commits) = (self.repository(place), self.commits());
        let trunks = [refs.tip(TRUNK), refs.read(upstream(TRUNK).tracking_ref())];
        let trunks = Vec::from_iter(trunks.into_iter().flatten());
        let ranges = self.trace.setting.layers.iter().filter_map(|layer| {
            let range = commits.range(refs.tip(&layer.name)?, &trunks);
            (!range.is_empty()).then_some((&layer.name, range))
        });
        let ranges = Vec::from_iter(ranges);
        let mut waiting = Vec::from_iter(ranges.iter().map(|(name, range)| {
            let others = || ranges.iter().map(|it| it.0).filter(|other| other != name);
            let author = |&commit| others().find(|it| self.parent_if_own(commit, it).is_some());
            (*name, range.iter().rev().find_map(author))
        }));

        let mut forest = Forest::new();
        loop {
            let index = |name: &String| forest.iter().position(|it| it.0 == *name);
            let is_ready = |it: &(_, Option<_>)| it.1.is_none_or(|parent| index(parent).is_some());
            let Some(next) = waiting.iter().position(is_ready) else { return forest };
            let (name, parent) = waiting.remove(next);
            forest.push((name.clone(), parent.and_then(index)));
        }
    }

    /// The plain restack that the command line makes of a tree that is one line, and exists everywhere.
    pub(super) fn as_plain(&self, command: &Command) -> Option<Command> {
        let &Command::Reshape { how: Reshaping::Tree { remote }, resolves: false } = command else {
            return None;
        };
        let (layers, parents): (Vec<_>, Vec<_>) = self.forest(Place::Local).into_iter().unzip();
        let is_line = (0_usize..).zip(parents).all(|(at, parent)| parent == at.checked_sub(1));
        let is_there = |it: &String| !remote || self.repository(Place::Remote).tip(it).is_some();
        let is_plain = is_line && !layers.is_empty() && layers.iter().all(is_there);
        is_plain.then_some(Command::Restack { layers, remote, verify: true })
    }

    /// `None` if the command line would refuse it as bad input.
    pub(super) fn request(&self, how: &Reshaping) -> Option<Reshape> {
        let layer = |(branch, on)| {
            let place = Among { was_on: on, goes_on: on, stays: false };
            ReshapeLayer { branch, place, upstream: None, follows: false, is_kept: false }
        };
        let layers = self.forest(Place::Local).into_iter().map(layer).collect();
        let mut ask =
            Reshape { verb: how.verb(), trunk: TRUNK.into(), source: None, layers, remote: None };
        let (fetches, pushes) = match *how {
            Reshaping::Move { ref branch, ref onto } => {
                return moved(ask, branch, onto);
            }
            Reshaping::Tree { .. } if ask.layers.is_empty() => return None,
            Reshaping::Tree { remote } => (remote, remote),
            Reshaping::Sync { push } => (true, push),
        };
        ask.remote = pushes.then(|| REMOTE.into());
        ask.source = fetches.then(|| upstream(TRUNK));
        // A sync also takes the branches that the trunk has merged, if they have had work.
        for name in self.trace.setting.layers.iter().map(|it| &it.name) {
            let is_left_out = ask.layers.iter().all(|it| it.branch != *name);
            let has_work =
                self.commits().git.refs.reflog(&branch_ref(name)).is_ok_and(|it| it.has_work());
            if ask.verb == Verb::Sync && is_left_out && has_work {
                ask.layers.push(layer((name.clone(), None)));
            }
        }
        ask.layers.iter_mut().for_each(|it| it.upstream = fetches.then(|| upstream(&it.branch)));
        Some(ask)
    }

    /// A person settles each contested file as the commit has it.
    pub(super) fn resolve(
        &self,
        &Clash { commit, on, .. }: &Clash,
    ) -> Result<Resolution, PortError> {
        let (result, _) = self.copy(commit, on)?;
        Ok(Resolution { commit, on, result })
    }
}

fn moved(ask: Reshape, branch: &str, onto: &str) -> Option<Reshape> {
    let index = |name| ask.layers.iter().position(|it| it.branch == name);
    let (lowest, parent) = (index(branch)?, index(onto));
    if parent.is_none() && onto != TRUNK { None } else { ask.moving(lowest, parent) }
}
