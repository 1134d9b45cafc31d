//! The repository and the machines that a trace starts with.

use std::convert::Infallible;

use serde::{Deserialize, Serialize};
use stackwright_core::batch::MAX_SLOTS;
use stackwright_core::{Host, MAX_BATCH, Method, Millis, Settings};

use crate::action::Action;
use crate::content::{Edit, LINES};

/// How long a check may take. Only a wait that is meant to pass it ever does.
pub const CHECK_DEADLINE: Millis = 30 * 24 * 3_600_000;

/// The most workers in a scenario.
pub const MAX_WORKERS: u8 = 8;
const MAX_BRANCHES: usize = 200;
const MAX_COMMITS: usize = 20;

/// A branch, by its place in the scenario.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Branch(pub u8);

impl Branch {
    /// Its place in the scenario.
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// How a branch starts out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BranchSpec {
    /// Its name.
    pub name: String,
    /// The branch that it forks from and that its pull request targets. A base has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on: Option<String>,
    /// Its own commits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<Edit>,
    /// The commits it gained after other branches forked from it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub later: Vec<Edit>,
    /// A landing cannot move it, as with a pull request from a fork.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    /// The forge must see it at its landed commit before the base gets there, as GitHub must.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub leads: bool,
    /// The priority that it is queued with.
    #[serde(default, skip_serializing_if = "crate::action::is_default")]
    pub priority: i32,
}

impl BranchSpec {
    /// A base that has moved on by one commit.
    pub fn base(name: &str) -> Self {
        Self {
            name: name.into(),
            on: None,
            commits: Vec::new(),
            later: vec![Edit::Plain],
            read_only: false,
            leads: false,
            priority: 0,
        }
    }

    /// A pull request with one commit.
    pub fn pull(name: String, on: &str, edit: Edit) -> Self {
        Self {
            name,
            on: Some(on.into()),
            commits: vec![edit],
            later: Vec::new(),
            read_only: false,
            leads: false,
            priority: 0,
        }
    }
}

/// The repository and the machines that a trace starts with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// What holds the public refs.
    #[serde(default = "atomic")]
    pub host: Host,
    /// How many workers there are.
    #[serde(default = "count::<1>")]
    pub workers: u8,
    /// How changes land.
    #[serde(default)]
    pub method: Method,
    /// The most entries in a batch.
    #[serde(default = "count::<8>")]
    pub batch: u8,
    /// The most batches that a base has at once. With 0 it has one, as release 0.1.0 opened them.
    #[serde(default)]
    pub slots: u8,
    /// The branches, each after the one it is on.
    pub branches: Vec<BranchSpec>,
}

fn atomic() -> Host {
    Host::Atomic
}

fn count<const N: u8>() -> u8 {
    N
}

impl Scenario {
    /// The branch with this name.
    pub fn find(&self, name: &str) -> Option<Branch> {
        self.all().find(|&branch| self.name(branch) == name)
    }

    /// A branch's name.
    pub fn name(&self, branch: Branch) -> &str {
        &self.branches[branch.index()].name
    }

    /// Every branch.
    pub fn all(&self) -> impl Iterator<Item = Branch> + Clone + use<> {
        (0..=u8::MAX).take(self.branches.len()).map(Branch)
    }

    /// Whether a branch is a trunk or a queue's base.
    pub fn is_base(&self, branch: Branch) -> bool {
        self.branches[branch.index()].on.is_none()
    }

    /// The base that a branch starts out on, however far up.
    pub fn base_of(&self, branch: Branch) -> Branch {
        let beneath = self.branches[branch.index()].on.as_ref().and_then(|name| self.find(name));
        beneath.map_or(branch, |beneath| self.base_of(beneath))
    }

    /// The settings of its stack merges and batches.
    pub fn settings(&self) -> Settings {
        Settings { host: self.host, method: self.method, check_deadline: CHECK_DEADLINE }
    }

    /// A step with its branches' names spelt out.
    pub(crate) fn spell(&self, action: &Action<Branch>) -> Action {
        let Ok(spelt) = action.rename(|&branch| Ok::<_, Infallible>(self.name(branch).to_owned()));
        spelt
    }

    /// A step with its branches looked up. An error is the name of one that does not exist.
    #[doc(hidden)]
    pub fn resolve(&self, action: &Action) -> Result<Action<Branch>, String> {
        action.rename(|name| self.find(name).ok_or_else(|| name.clone()))
    }

    pub(crate) fn validate(&self) -> Result<(), String> {
        let within = |what, value: usize, limit: usize| match (1..=limit).contains(&value) {
            true => Ok(()),
            false => Err(format!("{what} must be from 1 to {limit}, not {value}")),
        };
        within("`workers`", self.workers.into(), MAX_WORKERS.into())?;
        within("`batch`", self.batch.into(), MAX_BATCH)?;
        within("`slots`", self.slots.max(1).into(), MAX_SLOTS)?;
        within("the number of branches", self.branches.len(), MAX_BRANCHES)?;
        for (index, spec) in self.branches.iter().enumerate() {
            let earlier = &self.branches[..index];
            let nested = |outer: &str, inner: &str| {
                inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('/'))
            };
            let clashes = |other: &str| {
                other == spec.name || nested(other, &spec.name) || nested(&spec.name, other)
            };
            let edits = || spec.commits.iter().chain(&spec.later);
            let problem = if !is_branch_name(&spec.name) {
                "git does not allow this name, or it is longer than 100 bytes".into()
            } else if earlier.iter().any(|other| clashes(&other.name)) || clashes("mq") {
                "the name is taken".into()
            } else if spec
                .on
                .as_ref()
                .is_some_and(|on| earlier.iter().all(|other| other.name != *on))
            {
                "`on` must name an earlier branch".into()
            } else if edits().count() > MAX_COMMITS {
                format!("the limit is {MAX_COMMITS} commits")
            } else if edits().any(|edit| matches!(edit, Edit::Line(line) if *line >= LINES)) {
                format!("a line must be below {LINES}")
            } else {
                continue;
            };
            return Err(format!("branch {:?}: {problem}", spec.name));
        }
        Ok(())
    }
}

/// The rules of git-check-ref-format(1), and a length that any file system takes.
fn is_branch_name(name: &str) -> bool {
    let bad_part = |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with(".lock");
    let bad_char = |c: char| c.is_control() || " ~^:?*[\\".contains(c);
    name.len() <= 100
        && !(name.split('/').any(bad_part) || name.contains(bad_char) || name.ends_with('.'))
        && !(name.contains("..")
            || name.contains("@{")
            || name.starts_with('-')
            || ["@", "HEAD"].contains(&name))
}
