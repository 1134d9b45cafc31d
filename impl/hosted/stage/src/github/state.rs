//! What the fake GitHub knows, and how it reacts to pushes.

use std::collections::BTreeMap;
use std::path::Path;

use git2::Repository;
use serde_json::Value;
use stackwright_core::PullState;
use stackwright_git::{ToOid, commit_id};
use stackwright_node::CommitId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct App {
    pub id: u64,
    pub slug: &'static str,
}

pub const ACTIONS: App = App { id: 15368, slug: "github-actions" };
pub const OTHER_CI: App = App { id: 77, slug: "other-ci" };
pub const QUEUE_APP: App = App { id: 42, slug: "queue" };

#[derive(Clone, Debug)]
pub struct Pull {
    pub number: u64,
    pub branch: String,
    pub base: String,
    pub head: CommitId,
    pub state: PullState,
    pub is_fork: bool,
    pub is_draft: bool,
    /// It is in one of GitHub's own stacks, so its base cannot be edited.
    pub is_pinned: bool,
    pub labelled: bool,
    /// The reviewer, the state and the commit.
    pub reviews: Vec<(String, &'static str, CommitId)>,
    /// Its head is on its base, and it shows as merged after so many more requests.
    merges_in: Option<u32>,
}

pub struct Comment {
    pub id: u64,
    pub number: u64,
    pub login: String,
    pub body: String,
}

pub struct CommitStatus {
    pub id: u64,
    pub commit: CommitId,
    pub login: String,
    pub context: String,
    pub state: String,
    pub description: Value,
}

pub struct Run {
    pub id: u64,
    pub commit: CommitId,
    pub app: App,
    pub suite: u64,
    pub name: String,
    pub conclusion: Option<&'static str>,
    /// In the seconds that [`State::tick`] counts.
    pub started: u64,
}

pub struct Protection {
    /// Each name, with the App that must report it.
    pub checks: Vec<(String, Option<u64>)>,
    pub admits_queue: bool,
}

pub struct State {
    pub git: Repository,
    pub branches: BTreeMap<String, CommitId>,
    pub pulls: Vec<Pull>,
    pub comments: Vec<Comment>,
    pub statuses: Vec<CommitStatus>,
    pub runs: Vec<Run>,
    pub protections: BTreeMap<String, Protection>,
    /// The rules of each branch's rulesets.
    pub rules: BTreeMap<String, Vec<Value>>,
    pub triggers: Vec<(String, CommitId)>,
    /// The installation tokens that have not expired.
    pub minted: Vec<String>,
    /// How many requests it takes to notice a merge.
    pub merge_lag: u32,
    /// Whether a branch comes with its required checks, which the description leaves open.
    pub summarises_protection: bool,
    /// Whether the adapter has the permission to read protections.
    pub shows_protection: bool,
    pub allows_rerequest: bool,
    clock: u64,
}

impl State {
    pub(super) fn new(origin: &Path) -> Self {
        let git = Repository::init_bare(origin).unwrap();
        git.set_head("refs/heads/main").unwrap();
        Self {
            git,
            branches: BTreeMap::new(),
            pulls: Vec::new(),
            comments: Vec::new(),
            statuses: Vec::new(),
            runs: Vec::new(),
            protections: BTreeMap::new(),
            rules: BTreeMap::new(),
            triggers: Vec::new(),
            minted: Vec::new(),
            merge_lag: 12,
            summarises_protection: true,
            shows_protection: true,
            allows_rerequest: true,
            clock: 0,
        }
    }

    /// A new id, which is also the time in seconds.
    pub fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub fn pull(&mut self, number: u64) -> &mut Pull {
        self.pulls.iter_mut().find(|pull| pull.number == number).unwrap()
    }

    pub fn open(&mut self, branch: &str, base: &str, head: CommitId, is_fork: bool) -> u64 {
        let number = self.pulls.len() as u64 + 1;
        self.git.reference(&format!("refs/pull/{number}/head"), head.oid(), true, "").unwrap();
        self.pulls.push(Pull {
            number,
            branch: branch.into(),
            base: base.into(),
            head,
            state: PullState::Open,
            is_fork,
            is_draft: false,
            is_pinned: false,
            labelled: false,
            reviews: Vec::new(),
            merges_in: None,
        });
        number
    }

    pub fn review(&mut self, number: u64, reviewer: &str, state: &'static str) {
        let pull = self.pull(number);
        pull.reviews.push((reviewer.into(), state, pull.head));
    }

    pub fn status(&mut self, commit: CommitId, login: &str, context: &str, state: &str) {
        let (id, login, context, state) = (self.tick(), login.into(), context.into(), state.into());
        let description = Value::Null;
        self.statuses.push(CommitStatus { id, commit, login, context, state, description });
    }

    /// Concludes the run of this name that is going on, or else makes a new one. Actions has a
    /// suite for every push, and any other App one for every commit.
    pub fn run(
        &mut self,
        commit: CommitId,
        app: App,
        name: &str,
        conclusion: Option<&'static str>,
    ) {
        let mut pushes = self.triggers.iter().enumerate().filter(|(_, push)| push.1 == commit);
        let push = if app == ACTIONS { pushes.next_back() } else { pushes.next() };
        let suite = app.id * 1000 + push.map_or(0, |(index, _)| index as u64);
        let is_same =
            |run: &Run| (run.commit, run.suite, run.name.as_str()) == (commit, suite, name);
        match self.runs.iter_mut().rfind(|run| is_same(run) && run.conclusion.is_none()) {
            Some(run) => run.conclusion = conclusion,
            None => {
                let id = self.tick();
                self.runs.push(Run {
                    id,
                    commit,
                    app,
                    suite,
                    name: name.into(),
                    conclusion,
                    started: id,
                });
            }
        }
    }

    /// Deleting a branch closes the pull requests from it and for it, even one that was about to
    /// show as merged.
    pub(super) fn notice_pushes(&mut self) {
        let branch = |found: Result<git2::Reference<'_>, _>| {
            let found: git2::Reference<'_> = found.unwrap();
            (found.shorthand().unwrap().to_owned(), commit_id(found.target().unwrap()))
        };
        let now: BTreeMap<_, _> =
            self.git.references_glob("refs/heads/*").unwrap().map(branch).collect();
        let moved = now.iter().filter(|&(name, tip)| self.branches.get(name) != Some(tip));
        self.triggers.extend(moved.map(|(name, &tip)| (name.clone(), tip)));
        for pull in self.pulls.iter_mut().filter(|pull| pull.state == PullState::Open) {
            let head = if pull.is_fork { Some(&pull.head) } else { now.get(&pull.branch) };
            let (Some(&head), Some(&base)) = (head, now.get(&pull.base)) else {
                pull.state = PullState::Closed;
                continue;
            };
            if std::mem::replace(&mut pull.head, head) != head {
                self.git
                    .reference(&format!("refs/pull/{}/head", pull.number), head.oid(), true, "")
                    .unwrap();
            }
            let has_landed =
                head == base || self.git.graph_descendant_of(base.oid(), head.oid()).unwrap();
            pull.merges_in = pull.merges_in.or(Some(self.merge_lag)).filter(|_| has_landed);
        }
        self.branches = now;
    }

    pub(super) fn notice_merges(&mut self) {
        for pull in self.pulls.iter_mut().filter(|pull| pull.state == PullState::Open) {
            match &mut pull.merges_in {
                Some(0) => pull.state = PullState::Merged,
                Some(requests) => *requests -= 1,
                None => {}
            }
        }
    }
}
