//! The changes that a queue is given. They come in small sets, because the cost of trying a fault
//! at every step grows with the square of their number.

use super::BASE;
use crate::sample::{self, Edit};

/// The changes of one run, in the order in which they are queued.
pub(crate) struct Set {
    pub(crate) name: &'static str,
    pub(crate) changes: &'static [Change],
}

pub(crate) struct Change {
    pub(crate) branch: &'static str,
    pub(crate) start: Start,
    /// No two of them touch one file, so each can be found wherever it has landed.
    pub(crate) commits: &'static [&'static [Edit<'static>]],
}

/// What a change is built on.
#[derive(PartialEq)]
pub(crate) enum Start {
    /// The base, before its last commit.
    OldBase,
    Base,
    Change(&'static str),
}

const fn adds(file: &'static str) -> Edit<'static> {
    (file, Some(file))
}

const fn change(
    branch: &'static str,
    start: Start,
    commits: &'static [&'static [Edit<'static>]],
) -> Change {
    Change { branch, start, commits }
}

const GOOD: Change = change(
    "good",
    Start::OldBase,
    &[&[adds("good.txt"), ("obsolete.txt", None)], &[("base.txt", Some("mended"))]],
);

const LATER: Change = change("later", Start::OldBase, &[&[adds("later.txt")]]);

/// `check.sh` knows the files that make a commit red or flaky.
pub(crate) const SETS: [Set; 5] = [
    Set {
        name: "broken",
        changes: &[
            GOOD,
            change("broken", Start::OldBase, &[&[adds("broken.txt")]]),
            change("above-broken", Start::Change("broken"), &[&[adds("above.txt")]]),
            LATER,
        ],
    },
    Set {
        name: "together",
        changes: &[
            change("left", Start::Base, &[&[adds("left.txt")]]),
            change("right", Start::Base, &[&[adds("right.txt")]]),
        ],
    },
    Set {
        name: "conflict",
        changes: &[
            change("ours", Start::OldBase, &[&[adds("ours.txt"), ("base.txt", Some("ours"))]]),
            change("theirs", Start::OldBase, &[&[adds("theirs.txt")], &[("base.txt", Some("no"))]]),
            LATER,
        ],
    },
    Set {
        name: "stack",
        changes: &[
            change("lower", Start::Base, &[&[adds("lower.txt")]]),
            change("upper", Start::Change("lower"), &[&[adds("upper.txt")]]),
        ],
    },
    Set {
        name: "flaky",
        changes: &[change("flaky", Start::OldBase, &[&[adds("flaky.txt")]]), GOOD],
    },
];

impl Set {
    pub(crate) fn branches(&self) -> Vec<&'static str> {
        self.changes.iter().map(|change| change.branch).collect()
    }

    /// Reads are many, and two good changes show each way in which a queue reads a branch to land it.
    pub(crate) fn has_raced_reads(&self) -> bool {
        self.name == "stack"
    }

    /// The `git fast-import` text of the base and the changes.
    pub(crate) fn stream(&self) -> String {
        let base = format!("refs/heads/{BASE}");
        let mut stream =
            sample::commit(&base, "Start", None, &["base.txt", "obsolete.txt"].map(adds));
        stream += &sample::adding_a_file(&base, "trunk.txt", None);
        // Only what has been written out can be named by its ancestry.
        stream += "checkpoint\n\n";
        for Change { branch, start, commits } in self.changes {
            let mut parent = Some(match start {
                Start::OldBase => format!("{base}^"),
                Start::Base => base.clone(),
                Start::Change(lower) => format!("refs/heads/{lower}"),
            });
            for (number, edits) in (1..).zip(*commits) {
                let (name, subject) =
                    (format!("refs/heads/{branch}"), format!("{branch} {number}"));
                stream += &sample::commit(&name, &subject, parent.take().as_deref(), edits);
            }
        }
        stream
    }
}
