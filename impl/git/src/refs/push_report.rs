//! What `git push --porcelain` says happened.

use std::process::Output;

use super::program;

/// What git reports for one ref.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Moved,
    /// The ref was at its target already, so git dropped it from the push, lease and all.
    Skipped,
    /// git itself turned it down, and sent nothing.
    NotSent,
    Rejected,
    Unreported,
}

pub(super) struct PushReport {
    /// Empty if the push ended before git could say anything about its refs.
    statuses: Vec<Status>,
    /// The reasons given for refs that were turned down, then git's and the server's words.
    pub(super) words: String,
    exit_code: Option<i32>,
}

impl PushReport {
    pub(super) fn parse(output: &Output) -> Self {
        let (mut statuses, mut words) = (Vec::new(), String::new());
        for line in String::from_utf8_lossy(&output.stdout).lines() {
            let [flag, refspec, summary] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else {
                continue;
            };
            statuses.push(match flag {
                " " | "+" | "-" | "*" => Status::Moved,
                "=" => Status::Skipped,
                "!" if summary.starts_with("[rejected]") => Status::NotSent,
                "!" if summary.starts_with("[remote rejected]") => Status::Rejected,
                "!" => Status::Unreported,
                // A pre-push hook shares git's standard output.
                _ => continue,
            });
            // One ref's failure fails all the others, and only that one's reason is news.
            if flag == "!" && !summary.contains("(atomic push fail") {
                let name = refspec.rsplit(':').next().unwrap_or(refspec);
                words += &format!("{name} {summary}\n");
            }
        }
        let words = format!("{}\n{}", program::words(output), program::printable(&words));
        Self { statuses, words: words.trim().to_owned(), exit_code: output.status.code() }
    }

    /// Whether git reported on the refs, and each has one of these statuses.
    pub(super) fn is_all(&self, wanted: &[Status]) -> bool {
        !self.statuses.is_empty() && self.statuses.iter().all(|status| wanted.contains(status))
    }

    pub(super) fn lacks_atomic_support(&self) -> bool {
        self.statuses.is_empty() && self.words.contains("does not support --atomic")
    }

    /// Whether git gave up quietly before it sent anything, as it does when `pre-push` fails.
    pub(super) fn stopped_early(&self) -> bool {
        let broke = ["fatal:", "RPC failed", "unexpected disconnect"];
        self.statuses.is_empty()
            && self.exit_code == Some(1)
            && self.words.contains("failed to push some refs")
            && !broke.iter().any(|phrase| self.words.contains(phrase))
    }

    /// The lock file on the server that was in the way, if one was.
    pub(super) fn lock(&self) -> Option<&str> {
        Some(self.words.split_once("Unable to create '")?.1.split_once("': File exists")?.0)
    }
}
