//! What a page shows, as plain data. It knows nothing of the model, so anything that moves refs step
//! by step can have a page. Every string is shown as text. This is no part of the stable API.

mod job;

use serde::Serialize;

/// One file's worth.
#[derive(Clone, Debug, Default)]
pub struct Page {
    /// At least one. The reader chooses among them, unless there is a parting.
    pub runs: Vec<Run>,
    /// With this there are two runs, which are shown side by side. The page opens at the second.
    pub parting: Option<Parting>,
}

impl From<Run> for Page {
    fn from(run: Run) -> Self {
        Self { runs: vec![run], parting: None }
    }
}

/// Where two runs stop being the same, and why.
#[derive(Clone, Debug, Serialize)]
pub struct Parting {
    /// The first step that differs, counted from 1.
    pub step: usize,
    /// What each run does there.
    pub sides: [String; 2],
    /// What makes the difference, in a few sentences.
    pub causes: Vec<String>,
}

/// One story.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// What tells it from the page's other runs, such as `With no-seal`.
    pub label: String,
    /// What it came to.
    pub verdict: Verdict,
    /// Paragraphs under the verdict: what ran, where, and how to run it again.
    pub notes: Vec<String>,
    /// The order of the lanes, from left to right. Only those that steps name are drawn.
    pub actors: Vec<String>,
    /// Every commit that is drawn, in any order.
    pub commits: Vec<Commit>,
    /// How things are before the first step.
    pub start: State,
    /// The steps. Their places count from 1.
    pub steps: Vec<Step>,
    /// The number that the terminal gives each step, if that is not its place. They never go down.
    pub numbers: Vec<usize>,
    /// The place of the step that shows the verdict, where the page opens, or else at the last.
    pub open_at: Option<usize>,
}

/// What a run came to.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Verdict {
    /// Its colour, and the mark on the step that shows it.
    pub tone: Tone,
    /// The headline.
    pub title: String,
    /// A sentence that explains the headline.
    pub wording: String,
}

/// How good a verdict is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tone {
    /// Nothing went wrong.
    Holds,
    /// Nothing was shown.
    #[default]
    Inconclusive,
    /// The code and the model disagree.
    Diverged,
    /// A promise was broken.
    Violated,
}

/// One thing that happened.
#[derive(Clone, Debug, Default)]
pub struct Step {
    /// Its sentence, as the terminal has it.
    pub text: String,
    /// How it is drawn.
    pub kind: Kind,
    /// Whether it was inferred, and not observed.
    pub is_guess: bool,
    /// The lane of whoever took it. It is empty if the step only says how things stand.
    pub actor: String,
    /// The lane that it took effect in, if that is another.
    pub target: Option<String>,
    /// When, if the terminal tells steps by their times.
    pub time: Option<String>,
    /// More about it, under the sentence: a decision, a command's output, what is wrong.
    pub remarks: Vec<String>,
    /// What it changed.
    pub after: State,
}

/// What sort of step it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// The system's ordinary work.
    #[default]
    Work,
    /// A person does something.
    Person,
    /// The system commits itself to something, as with a row write.
    Decision,
    /// A routine step, such as a row read. These are folded away until the reader asks for them.
    Read,
    /// A fault, with its name, such as `crash`.
    Fault(String),
    /// Checks conclude.
    Check(Outcome),
}

/// Refs, checks and cards. Each replaces its namesake, and whatever is left out stays as it was, so
/// a step may list everything or only what it changed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// Named by their repository and their group.
    pub refs: Vec<Refs>,
    /// Named by their commit and their name.
    pub checks: Vec<Check>,
    /// Named by their title.
    pub cards: Vec<Card>,
}

/// All the refs of one group in one repository. A ref that is no longer listed has been deleted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Refs {
    /// Such as `local` or `remote`. It goes before each ref's name, so leave it empty if there is one.
    pub repository: String,
    /// Whose refs these are.
    pub group: Group,
    /// Each ref's name, and its commit's id. Several may share a name.
    pub tips: Vec<(String, String)>,
}

/// Whose refs some are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Group {
    /// People's branches.
    #[default]
    Branches,
    /// A tool's own refs, under a name that is not shown.
    Private(String),
}

/// A commit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Commit {
    /// What refs, checks and children call it. It is not shown.
    pub id: String,
    /// What the steps call it.
    pub name: String,
    /// Their ids, first parent first. Those that are not among the commits are left out.
    pub parents: Vec<String>,
    /// A line about it, such as its subject. It may be empty.
    pub about: String,
    /// What it contains: how its tree differs from its first parent's.
    pub files: Vec<File>,
    /// Whether it deserves to fail the checks.
    pub is_red: bool,
}

/// A file that a commit adds, edits or deletes.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct File {
    /// Its name.
    pub path: String,
    /// A few words on what it now holds, which may be none. `None` if it is deleted.
    pub holds: Option<String>,
}

/// One run of checks.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    /// The id of the commit.
    pub commit: String,
    /// What tells it from other runs on that commit, such as `attempt 2`. It may be empty.
    pub name: String,
    /// Where it stands.
    pub outcome: Outcome,
}

/// Where a run of checks stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// It has no result yet.
    Running,
    /// It passed.
    Passed,
    /// It failed.
    Failed,
    /// It failed on a commit that deserves to pass.
    Flaked,
    /// It was cancelled.
    Cancelled,
}

/// A box of named facts beside the story: a job, the queue, a work tree.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Card {
    /// Such as `Job 1: restack`.
    pub title: String,
    /// A few words after the title.
    pub about: String,
    /// Whether it is over, and so is shown closed.
    pub has_ended: bool,
    /// Each fact's name and value. A card that has none is not shown.
    pub facts: Vec<(String, String)>,
}
