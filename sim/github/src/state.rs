//! What the fake GitHub knows, and how it reacts to pushes.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use stackwright_core::PullState;
use stackwright_node::{CommitId, branch_ref};

/// The git repository behind the fake.
pub trait Repository {
    fn branches(&self) -> BTreeMap<String, CommitId>;
    /// Forces or deletes a ref.
    fn set(&self, name: &str, commit: Option<CommitId>);
    /// How many commits `tip` has that `other` lacks. `None` if it has never heard of one of them.
    fn ahead(&self, tip: CommitId, other: CommitId) -> Option<usize>;
}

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
    /// Its `mergeable_state`.
    pub verdict: &'static str,
    /// Its `reviewDecision`.
    pub decision: Option<&'static str>,
    pub has_open_conversation: bool,
    pub is_signed: bool,
    /// Its branch has moved, and its head follows after so many more requests.
    follows_in: Option<u32>,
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
    pub description: Option<String>,
    pub link: Option<String>,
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

/// A classic branch protection.
#[derive(Default)]
pub struct Protection {
    /// Each name, with the App that must report it.
    pub checks: Vec<(String, Option<u64>)>,
    pub admits_queue: bool,
    /// The names of the settings that are on, such as `lock_branch`.
    pub switches: Vec<&'static str>,
}

pub struct State {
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
    /// How many requests it takes a pull request to follow its branch.
    pub head_lag: u32,
    /// How many it takes to notice a merge.
    pub merge_lag: u32,
    /// Whether a branch comes with its required checks, which the description leaves open.
    pub summarises_protection: bool,
    /// Whether the adapter has the permission to read protections.
    pub shows_protection: bool,
    pub allows_rerequest: bool,
    /// Whether the adapter may bypass the rulesets, in GitHub's word.
    pub bypass: &'static str,
    pub has_label: bool,
    pub is_private: bool,
    /// Those of a classic token.
    pub scopes: Option<&'static str>,
    /// Those of the App's installation.
    pub permissions: Value,
    /// Whether bodies leave out the fields that the adapter has no use for, which take most of the time.
    pub is_terse: bool,
    clock: u64,
}

impl Default for State {
    fn default() -> Self {
        Self {
            branches: BTreeMap::new(),
            pulls: Vec::new(),
            comments: Vec::new(),
            statuses: Vec::new(),
            runs: Vec::new(),
            protections: BTreeMap::new(),
            rules: BTreeMap::new(),
            triggers: Vec::new(),
            minted: Vec::new(),
            head_lag: 3,
            merge_lag: 12,
            summarises_protection: true,
            shows_protection: true,
            allows_rerequest: true,
            bypass: "always",
            has_label: true,
            is_private: false,
            scopes: Some("repo, workflow"),
            permissions: json!({"checks": "write", "contents": "write", "pull_requests": "write", "statuses": "write", "workflows": "write"}),
            is_terse: false,
            clock: 0,
        }
    }
}

impl State {
    /// A new id, which is also the time in seconds.
    pub fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub fn pull(&mut self, number: u64) -> &mut Pull {
        &mut self.pulls[number as usize - 1]
    }

    pub fn open(
        &mut self,
        git: &dyn Repository,
        branch: &str,
        base: &str,
        head: CommitId,
        is_fork: bool,
    ) -> u64 {
        let number = self.pulls.len() as u64 + 1;
        git.set(&format!("refs/pull/{number}/head"), Some(head));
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
            verdict: "clean",
            decision: None,
            has_open_conversation: false,
            is_signed: false,
            follows_in: None,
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
        let (description, link) = (None, Some(format!("{}/{commit}", crate::CI_PAGES)));
        self.statuses.push(CommitStatus { id, commit, login, context, state, description, link });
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

    /// The status that the queue shows on a commit.
    pub fn standing(&self, commit: CommitId) -> Option<&CommitStatus> {
        self.statuses.iter().rfind(|it| it.commit == commit && it.context == "stackwright/queue")
    }

    pub(crate) fn set_branch(&mut self, git: &dyn Repository, branch: &str, tip: Option<CommitId>) {
        git.set(&branch_ref(branch), tip);
        self.notice_pushes(git);
    }

    /// Deleting a branch closes the pull requests from it and for it, even one that was about to
    /// show as merged.
    pub fn notice_pushes(&mut self, git: &dyn Repository) {
        let now = git.branches();
        let moved = now.iter().filter(|&(name, tip)| self.branches.get(name) != Some(tip));
        self.triggers.extend(moved.map(|(name, &tip)| (name.clone(), tip)));
        for pull in self.pulls.iter_mut().filter(|pull| pull.state == PullState::Open) {
            let tip = if pull.is_fork { Some(&pull.head) } else { now.get(&pull.branch) };
            let (Some(&tip), Some(&base)) = (tip, now.get(&pull.base)) else {
                pull.state = PullState::Closed;
                continue;
            };
            pull.follows_in = pull.follows_in.or(Some(self.head_lag)).filter(|_| tip != pull.head);
            let has_landed = tip == pull.head && git.ahead(tip, base) == Some(0);
            pull.merges_in = pull.merges_in.or(Some(self.merge_lag)).filter(|_| has_landed);
        }
        self.branches = now;
    }

    /// Whether a pull request has yet to show what a push has done.
    pub fn is_lagging(&self) -> bool {
        self.pulls
            .iter()
            .any(|it| it.state == PullState::Open && it.follows_in.or(it.merges_in).is_some())
    }

    /// Lets the time of one request pass. A pull request whose new head brings no commits is closed, and
    /// not merged: that is what other bots report of heads that are pushed together with their base.
    pub fn catch_up(&mut self, git: &dyn Repository) {
        let is_due = |left: &mut Option<u32>| {
            let was = *left;
            *left = was.and_then(|it| it.checked_sub(1));
            was == Some(0)
        };
        for pull in self.pulls.iter_mut().filter(|pull| pull.state == PullState::Open) {
            if is_due(&mut pull.follows_in) {
                pull.head = self.branches[&pull.branch];
                git.set(&format!("refs/pull/{}/head", pull.number), Some(pull.head));
                if git.ahead(pull.head, self.branches[&pull.base]) == Some(0) {
                    pull.state = PullState::Closed;
                }
            } else if is_due(&mut pull.merges_in) {
                pull.state = PullState::Merged;
            }
        }
    }
}
