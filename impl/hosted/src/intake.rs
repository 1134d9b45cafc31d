//! Reading the open pull requests as submissions to the queue, or as stacks.

use pollster::block_on;
use stackwright_core::{MAX_LAYERS, PullState};
use stackwright_node::{PortError, Submission};

use crate::admission::{Admission, Lack, Moment};
use crate::api::Api;
use crate::api::pulls::PullRequest;
use crate::{HostedForge, standing};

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
    Some(Submission { branch, base, head: head?, number, title, url, lacks: None })
}

/// The pull request whose branch `pull` targets.
async fn beneath<'a>(
    api: &Api,
    open: &'a [PullRequest],
    pull: &PullRequest,
) -> Result<Option<&'a PullRequest>, PortError> {
    match open.iter().rfind(|other| other.branch == pull.base) {
        Some(parent) if !api.is_lasting(&parent.branch).await? => Ok(Some(parent)),
        _ => Ok(None),
    }
}

impl HostedForge {
    /// The labelled pull requests. One that is stacked on another waits until that has landed.
    pub(crate) async fn labelled(&self) -> Result<Vec<Submission>, PortError> {
        let (api, open) = (&*self.api, self.api.open_pulls().await?);
        let (mut admission, mut submissions) = (Admission::new(api, Moment::Entering), Vec::new());
        for pull in open.iter().filter(|pull| pull.label.is_some()) {
            let lacks = match beneath(api, &open, pull).await? {
                Some(lower) => Some(format!("#{} beneath it must land first", lower.number)),
                None => admission.lack(pull).await?.map(Lack::into_words),
            };
            submissions.extend(submission(pull).map(|it| Submission { lacks, ..it }));
        }
        self.watch.end_waits(api, &open).await?;
        Ok(submissions)
    }

    /// Puts the queue's label on a branch's pull request, or takes it off. Says whether the branch
    /// has an open one. An entry that is withdrawn with its label on is taken in again.
    pub fn set_label(&self, branch: &str, wanted: bool) -> Result<bool, PortError> {
        block_on(self.label(branch, wanted))
    }

    async fn label(&self, branch: &str, wanted: bool) -> Result<bool, PortError> {
        let pull = self.api.pull_of(branch).await?.filter(|pull| pull.state == PullState::Open);
        let Some(pull) = pull else { return Ok(false) };
        if wanted {
            self.api.add_label(&pull).await?;
        } else {
            self.api.remove_label(&pull).await?;
            standing::show_withdrawn(&self.api, &pull).await?;
        }
        Ok(true)
    }

    /// The stack that holds an open pull request. Above that one, it ends where it branches or
    /// reaches a fork. It never runs through one of `bases`, the branches that have been a base.
    /// `None` if no open pull request has this number.
    pub fn stack_of(&self, number: u64, bases: &[String]) -> Result<Option<Stack>, PortError> {
        block_on(self.find_stack(number, bases))
    }

    async fn find_stack(&self, number: u64, bases: &[String]) -> Result<Option<Stack>, PortError> {
        let (api, open) = (&*self.api, self.api.open_pulls().await?);
        let Some(asked) = open.iter().find(|pull| pull.number == number) else { return Ok(None) };
        let endless = || {
            let why = format!("forms a loop, or has more than {MAX_LAYERS} layers");
            Err(PortError::new(format!("the stack of pull request {number} {why}")))
        };
        let (mut chain, mut bottom, mut top) = (vec![asked], asked, asked);
        let is_layer = |pull: &PullRequest| !bases.contains(&pull.branch);
        while let Some(parent) = beneath(api, &open, bottom).await?.filter(|it| is_layer(it)) {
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
                    if is_layer(top) && is_layer(child) && !api.is_lasting(&top.branch).await? =>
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
