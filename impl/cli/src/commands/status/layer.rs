//! Judges each layer by real ancestry and a trial restack, never by a record.

use serde::Serialize;
use stackwright_core::{Health, LayerFacts, Plan, PullState, PullTarget, stack_health};
use stackwright_git::Libgit2;
use stackwright_git::history::{Cause, Conflict, ConflictKind};
use stackwright_git::refs::LocalRefs;
use stackwright_node::{Clock, CommitId};
use stackwright_service::SystemClock;

use super::remote::{RemoteCopy, Remotes, State};
use crate::error::Result;

#[derive(Serialize)]
pub(super) struct Trunk {
    pub(super) name: String,
    pub(super) tip: CommitId,
    pub(super) remote: Option<RemoteCopy>,
}

#[derive(Serialize)]
pub(super) struct Layer {
    pub(super) name: String,
    /// The branch that it sits on.
    pub(super) parent: String,
    pub(super) tip: CommitId,
    pub(super) health: Verdict,
    /// The trunk that has its work: the remote's, if the local one is stale.
    pub(super) landed_on: Option<String>,
    pub(super) remote: Option<RemoteCopy>,
    /// The files in which a restack would conflict, if this is the layer that it would stop at.
    pub(super) conflict: Option<Vec<String>>,
    /// Whether that is because a commit may be the trunk's.
    #[serde(skip)]
    pub(super) is_unclear: bool,
}

/// The first of these that holds for a layer.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    Merged,
    NeedsRestack,
    Diverged,
    Behind,
    Unpushed,
    /// It lacks commits of the remote's trunk, as the local trunk does.
    StaleTrunk,
    Ready,
}

impl Trunk {
    pub(super) async fn read(remotes: &Remotes<'_>, name: &str, tip: CommitId) -> Result<Self> {
        Ok(Self { name: name.to_owned(), tip, remote: remotes.of_trunk(name, tip).await? })
    }

    /// The name and tip of its copy on the remote, if that has work which it lacks.
    pub(super) fn newer(&self) -> Option<(&str, CommitId)> {
        self.remote.as_ref().and_then(|copy| Some((copy.name.as_str(), copy.news()?)))
    }
}

/// A restack onto one copy of the trunk, of which nothing is stored.
struct Trial<'a> {
    /// That copy's name.
    onto: &'a str,
    /// Its tip, then the layers'.
    old: Vec<CommitId>,
    /// Whether each layer has landed there.
    landed: Vec<bool>,
    conflict: Option<Conflict>,
}

impl<'a> Trial<'a> {
    fn run(
        git: &Libgit2<LocalRefs>,
        plan: &Plan,
        (onto, trunk): (&'a str, CommitId),
        layers: &[CommitId],
    ) -> Result<Self> {
        let (old, when) = ([&[trunk], layers].concat(), SystemClock.now());
        let (new, conflict) = match git.preview(plan, &old, when)? {
            Ok(new) => (new, None),
            Err(found) if found.index == 0 => (Vec::new(), Some(found)),
            Err(found) => {
                (git.preview(plan, &old[..=found.index], when)?.unwrap_or_default(), Some(found))
            }
        };
        let mut landed = vec![false; layers.len()];
        for (index, pair) in new.windows(2).enumerate().filter(|(_, pair)| pair[0] == pair[1]) {
            // Above a layer that has not landed, one may be left empty for other reasons.
            landed[index] = pair[1] == trunk
                || (git.foreign(plan, &old)?.iter())
                    .any(|it| it.index == index && matches!(it.cause, Cause::Landed { .. }));
        }
        Ok(Self { onto, old, landed, conflict })
    }

    /// How many layers have landed with all those beneath them.
    fn history(&self) -> usize {
        self.landed.iter().take_while(|&&has_landed| has_landed).count()
    }
}

/// A stack's layers from the bottom up. `tips` starts with the trunk's.
pub(super) async fn examine(
    git: &Libgit2<LocalRefs>,
    remotes: &Remotes<'_>,
    trunk: &Trunk,
    plan: &Plan,
    tips: &[CommitId],
) -> Result<Vec<Layer>> {
    let trial = |onto| Trial::run(git, plan, onto, &tips[1..]);
    let local = (trunk.name.as_str(), tips[0]);
    let has_diverged = trunk.remote.as_ref().is_some_and(|copy| copy.state == State::Diverged);
    let trial = match trunk.newer() {
        None => trial(local)?,
        Some(newer) if has_diverged => {
            std::cmp::max_by_key(trial(newer)?, trial(local)?, Trial::history)
        }
        Some(newer) => trial(newer)?,
    };

    let (mut facts, history) = (Vec::new(), trial.history());
    for (index, pair) in tips.windows(2).enumerate() {
        let beneath = if index > 0 && index == history { trial.old[0] } else { pair[0] };
        facts.push(LayerFacts {
            state: if trial.landed[index] { PullState::Merged } else { PullState::Open },
            target: PullTarget::Untracked,
            on_parent: git.history.contains(pair[1], beneath)?,
        });
    }
    let mut layers = Vec::new();
    for (index, health) in stack_health(&facts).into_iter().enumerate() {
        let (name, tip) = (&plan.heads()[index], tips[index + 1]);
        let remote = remotes.of_layer(name, tip).await?;
        let health = match (health, remote.as_ref().map(|copy| copy.state)) {
            (Health::Merged | Health::MergedOutOfOrder, _) => Verdict::Merged,
            (Health::NeedsRestack | Health::Retargeted | Health::Closed, _) => {
                Verdict::NeedsRestack
            }
            (Health::Ready, Some(State::Diverged)) => Verdict::Diverged,
            (Health::Ready, Some(State::Behind)) => Verdict::Behind,
            (
                Health::Ready,
                Some(State::Missing | State::Deleted | State::Ahead | State::Rewritten),
            ) => Verdict::Unpushed,
            (Health::Ready, None | Some(State::UpToDate)) => match trunk.newer() {
                Some((_, newer)) if !git.history.contains(tip, newer)? => Verdict::StaleTrunk,
                Some(_) | None => Verdict::Ready,
            },
        };
        let conflict = trial.conflict.as_ref().filter(|found| found.index == index);
        layers.push(Layer {
            name: name.clone(),
            parent: plan.branches()[index].clone(),
            tip,
            health,
            landed_on: trial.landed[index].then(|| trial.onto.to_owned()),
            remote,
            conflict: conflict.map(|found| found.files.clone()),
            is_unclear: conflict.is_some_and(|found| found.kind == ConflictKind::Unclear),
        });
    }
    Ok(layers)
}
