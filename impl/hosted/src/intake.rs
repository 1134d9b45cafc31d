//! Reading the open pull requests as submissions to the queue, or as stacks.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use stackwright_core::{MAX_LAYERS, PullState};
use stackwright_node::{PortError, Submission};

use crate::api::Api;
use crate::api::pulls::PullRequest;
use crate::{HostedForge, notices};

/// A chain of open pull requests, each of which targets the branch of the one before.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stack {
    /// The branch that the first targets.
    pub trunk: String,
    /// Bottom first.
    pub layers: Vec<Submission>,
}

impl Stack {
    /// The trunk, then each layer's branch, as a [`Plan`](stackwright_core::Plan) lists them.
    pub fn branches(&self) -> Vec<String> {
        let layers = self.layers.iter().map(|layer| &layer.branch);
        std::iter::once(&self.trunk).chain(layers).cloned().collect()
    }
}

fn submission(pull: &PullRequest) -> Option<Submission> {
    let PullRequest { branch, base, head, number, title, url, .. } = pull.clone();
    Some(Submission { branch, base, head: head?, number, title, url })
}

/// The pull request whose branch `pull` targets.
fn beneath<'a>(
    api: &Api,
    open: &'a [PullRequest],
    pull: &PullRequest,
) -> Result<Option<&'a PullRequest>, PortError> {
    match open.iter().rfind(|other| other.branch == pull.base) {
        Some(parent) if !api.is_lasting(&parent.branch)? => Ok(Some(parent)),
        _ => Ok(None),
    }
}

/// Judges pull requests, and asks what each base demands only once.
pub(crate) struct Admission<'a> {
    api: &'a Api,
    approvals: BTreeMap<String, u16>,
}

impl<'a> Admission<'a> {
    pub(crate) fn new(api: &'a Api) -> Self {
        Self { api, approvals: BTreeMap::new() }
    }

    /// Whether it is open, no draft, and approved at its head.
    pub(crate) fn may_land(&mut self, pull: &PullRequest) -> Result<bool, PortError> {
        if pull.state != PullState::Open || pull.is_draft {
            return Ok(false);
        }
        let needed = match self.approvals.entry(pull.base.clone()) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(unknown) => *unknown.insert(self.api.approvals_for(&pull.base)?),
        };
        self.api.is_approved(pull, needed)
    }

    pub(crate) fn is_queueable(&mut self, pull: &PullRequest) -> Result<bool, PortError> {
        Ok(pull.label.is_some() && self.may_land(pull)?)
    }
}

impl HostedForge {
    /// The pull requests that are open, no drafts, labelled, and approved at their heads by someone
    /// with write access. One that is stacked on another waits until that has landed.
    pub fn intake(&self) -> Result<Vec<Submission>, PortError> {
        let (api, open) = (&*self.api, self.api.open_pulls()?);
        let (mut admission, mut submissions) = (Admission::new(api), Vec::new());
        for pull in &open {
            if admission.is_queueable(pull)?
                && beneath(api, &open, pull)?.is_none()
                && let Some(submission) = submission(pull)
            {
                submissions.push(submission);
            }
        }
        Ok(submissions)
    }

    /// Puts the queue's label on a branch's pull request, or takes it off. Says whether the branch
    /// has an open one. An entry that is withdrawn with its label on is taken in again.
    pub fn set_label(&self, branch: &str, wanted: bool) -> Result<bool, PortError> {
        let pull = self.api.pull_of(branch)?.filter(|pull| pull.state == PullState::Open);
        let Some(pull) = pull else { return Ok(false) };
        if wanted {
            self.api.add_label(&pull)?;
        } else {
            self.api.remove_label(&pull)?;
            pull.head.map_or(Ok(()), |head| notices::show_withdrawn(&self.api, head))?;
        }
        Ok(true)
    }

    /// The stack that holds an open pull request. Above that one, it ends where it branches or
    /// reaches a fork. It never runs through one of `bases`, the branches that have been a base.
    /// `None` if no open pull request has this number.
    pub fn stack_of(&self, number: u64, bases: &[String]) -> Result<Option<Stack>, PortError> {
        let (api, open) = (&*self.api, self.api.open_pulls()?);
        let Some(asked) = open.iter().find(|pull| pull.number == number) else { return Ok(None) };
        let endless = || {
            let why = format!("forms a loop, or has more than {MAX_LAYERS} layers");
            Err(PortError::new(format!("the stack of pull request {number} {why}")))
        };
        let (mut chain, mut bottom, mut top) = (vec![asked], asked, asked);
        let is_layer = |pull: &PullRequest| !bases.contains(&pull.branch);
        while let Some(parent) = beneath(api, &open, bottom)?.filter(|it| is_layer(it)) {
            if chain.len() == MAX_LAYERS {
                return endless();
            }
            chain.insert(0, parent);
            bottom = parent;
        }
        loop {
            let mut children = open.iter().filter(|pull| pull.base == top.branch && !pull.is_fork);
            match (children.next(), children.next()) {
                (Some(child), None)
                    if is_layer(top) && is_layer(child) && !api.is_lasting(&top.branch)? =>
                {
                    top = child
                }
                _ => break,
            }
            if chain.len() == MAX_LAYERS {
                return endless();
            }
            chain.push(top);
        }
        let layers = chain.into_iter().map(submission).collect::<Option<_>>();
        Ok(layers.map(|layers| Stack { trunk: bottom.base.clone(), layers }))
    }
}
