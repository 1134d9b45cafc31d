//! The fake GitHub, with its CI and its reviewers, for runs that drive the shipped adapter.

use std::collections::{BTreeMap, BTreeSet};

use futures_channel::mpsc::UnboundedSender;
use stackwright_core::{Millis, PullState};
use stackwright_fake_github::{
    ACTIONS, Caller, NO_SUCH_ROUTE, Protection, Pull, Repository, Request, Response, Run, State,
    WRITER,
};
use stackwright_git::refs::Refs;
use stackwright_node::{CommitId, Lease, RefUpdate, Target};

use super::NodeFlaw;
use super::process::sleep;
use super::script::{Fault, Place, TRUNK};
use super::story::Cue;
use super::world::World;

const CHECK: &str = "test";
/// The reviewer who asks for changes. [`WRITER`] approves every head that a person or a restack makes.
const CRITIC: &str = "writer-2";
/// What a pull request's own CI takes. It passes whatever the commit, so it must vouch for no batch.
const HEAD_CHECK: Millis = 400;
/// How far a list can be behind.
const STALEST: Millis = 10_000;

#[derive(Default)]
pub(super) struct GitHub {
    pub(super) state: State,
    /// How many of its triggers CI has taken up.
    triggers: usize,
    /// The index of each run that is going on, with its end and its conclusion.
    running: Vec<(usize, Millis, &'static str)>,
    /// The commits whose next run flakes.
    pub(super) flaky: BTreeSet<CommitId>,
    /// The last full answer at each address, with its time.
    answers: BTreeMap<String, (Millis, Response)>,
    /// Where webhooks go.
    pub(super) listeners: Vec<UnboundedSender<()>>,
}

pub(super) fn is_opposed(pull: &Pull) -> bool {
    pull.reviews.iter().rfind(|it| it.0 == CRITIC).is_some_and(|it| it.1 != "APPROVED")
}

impl GitHub {
    fn pull(&mut self, branch: &str) -> Option<&mut Pull> {
        self.state.pulls.iter_mut().find(|pull| pull.branch == branch)
    }

    /// Whether a pull request's head lacks its approval, or has failed its last check.
    pub(super) fn is_lacking(&self, pull: &Pull) -> bool {
        let last = self.state.runs.iter().rfind(|run| run.commit == pull.head);
        pull.reviews.iter().rfind(|it| it.0 == WRITER).is_none_or(|it| it.2 != pull.head)
            || last.is_none_or(|run| run.conclusion == Some("failure"))
            || is_opposed(pull)
    }
}

impl Repository for World {
    fn branches(&self) -> BTreeMap<String, CommitId> {
        let branch =
            |(name, tip): (String, _)| Some((name.strip_prefix("refs/heads/")?.to_owned(), tip));
        self.repository(Place::Remote).refs().into_iter().filter_map(branch).collect()
    }

    /// The adapter moves only staging branches this way, and no run has a fork.
    fn set(&self, name: &str, commit: Option<CommitId>) {
        if name.starts_with(stackwright_node::STAGING) {
            let update = RefUpdate {
                name: name.into(),
                lease: Lease::Any,
                target: commit.map_or(Target::Delete, Target::Set),
            };
            self.repository(Place::Remote)
                .git
                .refs
                .transact(&[update], "api")
                .expect("the refs can be moved");
        }
    }

    fn ahead(&self, tip: CommitId, other: CommitId) -> Option<usize> {
        Some(self.commits().range(tip, &[other]).len())
    }
}

impl World {
    /// Changes the fake, if the run has it, and then lets CI and the judge see what has changed.
    pub(super) fn on_github<T>(&self, change: impl FnOnce(&mut GitHub) -> T) -> Option<T> {
        let github = &mut *self.github.as_ref()?.borrow_mut();
        for (index, _, conclusion) in github.running.extract_if(.., |it| it.1 <= self.now()) {
            github.state.runs[index].conclusion = Some(conclusion);
        }
        let result = change(github);
        self.start_ci(github);
        for pull in &github.state.pulls {
            let asks = pull.labelled && !is_opposed(pull);
            let mut forge = self.forge.borrow_mut();
            let known = forge.pull(&pull.branch);
            known.target.clone_from(&pull.base);
            if std::mem::replace(&mut known.state, pull.state) != pull.state {
                let word = if pull.state == PullState::Merged { "merged" } else { "closed" };
                self.tell_as(Cue::Forge, format_args!("GitHub shows {} as {word}", pull.branch));
            }
            if std::mem::replace(&mut known.labelled, asks) != asks {
                self.judge.borrow_mut().labelled(&pull.branch, asks);
            }
        }
        Some(result)
    }

    fn start_ci(&self, github: &mut GitHub) {
        while let Some((branch, commit)) = github.state.triggers.get(github.triggers).cloned() {
            github.triggers += 1;
            let (ends, passes) = match branch.starts_with("mq/") {
                true => self
                    .start_check((commit, 1, github.triggers as u32), github.flaky.remove(&commit)),
                false if branch == TRUNK => continue,
                false => (if self.now() == 0 { 0 } else { self.now() + HEAD_CHECK }, true),
            };
            let (state, suite) = (&mut github.state, github.triggers as u64);
            github.running.push((
                state.runs.len(),
                ends,
                if passes { "success" } else { "failure" },
            ));
            let id = state.tick();
            state.runs.push(Run {
                id,
                commit,
                app: ACTIONS,
                suite,
                name: CHECK.into(),
                conclusion: None,
                started: id,
            });
        }
    }

    pub(super) fn open_pull_requests(&self) {
        self.on_github(|GitHub { state, .. }| {
            (state.is_terse, state.merge_lag) = (true, 4);
            let protection = Protection {
                checks: vec![(CHECK.into(), None)],
                admits_queue: true,
                ..Protection::default()
            };
            state.protections.insert(TRUNK.into(), protection);
            for (branch, pull) in &self.forge.borrow().pulls {
                let number = state.open(self, branch, &pull.target, state.branches[branch], false);
                state.review(number, WRITER, "APPROVED");
            }
        });
    }

    /// Takes in a push. Nobody reviews the heads that a landing makes.
    pub(super) fn pushed_to_github(&self, updates: &[RefUpdate], is_landing: bool) {
        self.on_github(|github| {
            github.state.notice_pushes(self);
            for update in updates.iter().filter(|_| !is_landing) {
                let pull =
                    update.name.strip_prefix("refs/heads/").and_then(|branch| github.pull(branch));
                if let (Some(pull), Target::Set(head)) = (pull, update.target) {
                    pull.reviews.push((WRITER.into(), "APPROVED", head));
                }
            }
        });
    }

    /// A person edits a pull request, and GitHub tells the nodes.
    pub(super) fn edit_pull_request(&self, branch: &str, edit: impl FnOnce(&mut Pull)) {
        self.on_github(|github| {
            github.pull(branch).map(edit);
            github.state.notice_pushes(self);
            github.listeners.retain(|node| node.unbounded_send(()).is_ok());
        });
    }

    pub(super) fn review(&self, branch: &str, approves: bool) {
        self.tell_as(
            Cue::Person,
            format_args!(
                "a reviewer {} {branch}",
                if approves { "approves" } else { "asks for changes to" }
            ),
        );
        let word = if approves { "APPROVED" } else { "CHANGES_REQUESTED" };
        self.edit_pull_request(branch, |pull| pull.reviews.push((CRITIC.into(), word, pull.head)));
    }

    pub(super) fn serve_github(&self, request: &Request, fault: Option<Fault>) -> Response {
        if let Some(Fault::RepeatedWebhook(delay)) = fault {
            self.in_background(async move {
                for _ in 0..2 {
                    Self::current().edit_pull_request(TRUNK, |_| {});
                    sleep(delay.into()).await;
                }
            });
        }
        let (path, is_read) = (request.path(), request.method == "GET");
        let can_lag = is_read && (path.ends_with("/pulls") || path.ends_with("/comments"));
        let response = self.on_github(|github| {
            let old = github.answers.get(&request.target).filter(|it| self.now() < it.0 + STALEST);
            if let Some((_, old)) = old.filter(|_| can_lag && fault == Some(Fault::StaleRead)) {
                return old.clone();
            } else if request.method == "DELETE"
                && path.contains("/comments/")
                && self.has(NodeFlaw::CopiesKept)
            {
                return Response::empty(204);
            }
            let response = github.state.serve(self, Caller::User, request);
            match (response.status, github.answers.get_mut(&request.target)) {
                (304, Some((at, _))) => *at = self.now(),
                (200, _) if can_lag => drop(
                    github.answers.insert(request.target.clone(), (self.now(), response.clone())),
                ),
                _ => {}
            }
            response
        });
        let response = response.expect("only the adapter sends requests");
        assert_ne!(response.status, NO_SUCH_ROUTE, "{} {}", request.method, request.target);
        response
    }
}
