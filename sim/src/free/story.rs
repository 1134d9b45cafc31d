//! A free run in words.

use std::collections::BTreeMap;
use std::fmt::{self, Arguments, Display, Write};

use stackwright_core::Millis;
use stackwright_node::CommitId;

use super::script::{Command, Fault, MergeCheck, Place};

#[derive(Default)]
pub(super) struct Story {
    pub(super) text: String,
    /// Nothing after a violation belongs to it.
    pub(super) has_ended: bool,
    /// The commits with each subject, in order of appearance.
    versions: BTreeMap<String, Vec<CommitId>>,
}

impl Story {
    pub(super) fn add(&mut self, now: Millis, line: Arguments<'_>) {
        if !self.has_ended {
            let _infallible = writeln!(self.text, "{:>5}.{:03}  {line}", now / 1000, now % 1000);
        }
    }

    /// A prime marks a later version of a commit.
    pub(super) fn name(&mut self, commit: CommitId, subject: String) -> String {
        let name = if subject.contains(' ') { format!("\"{subject}\"") } else { subject.clone() };
        let versions = self.versions.entry(subject).or_default();
        let primes = versions.iter().position(|&known| known == commit).unwrap_or_else(|| {
            versions.push(commit);
            versions.len() - 1
        });
        name + &"'".repeat(primes)
    }
}

impl Fault {
    /// What it does to a process that has sent a request to do `what`.
    pub(super) fn phrase(self, what: &str) -> String {
        match self {
            Self::Slow(delay) => format!("asks to {what}, which takes {delay} ms to arrive"),
            Self::SlowReply(delay) => format!("asks to {what}, and the reply takes {delay} ms"),
            Self::LostRequest => format!("asks to {what}, and the request is lost"),
            Self::LostReply => format!("asks to {what}, and the reply is lost"),
            Self::Breakdown => format!("asks to {what}, and is told that something is broken"),
            Self::LateRequest(_) => {
                format!("gives up on a request to {what}, which is still on its way")
            }
            Self::CrashBefore => format!("crashes before it can {what}"),
            Self::CrashAfter => format!("asks to {what}, and crashes before the reply"),
            Self::CrashThenLate(_) => format!("crashes; its request to {what} is still on its way"),
            Self::Refusal => format!("asks to {what}, and a hook says no"),
            Self::RateLimit => format!("asks to {what}, and meets a rate limit"),
            Self::Tear(_) => format!("asks to {what}, and a remote would die half-way"),
            Self::Flake => format!("asks to {what}, which may flake"),
            Self::StaleRead => format!("asks to {what}, and the answer may be out of date"),
            Self::RepeatedWebhook(_) => format!("asks to {what}, whose webhook comes twice"),
        }
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Local => "local",
            Self::Remote => "remote",
        })
    }
}

impl Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Restack { layers, remote, verify } => {
                let remote = if *remote { " --remote origin" } else { "" };
                let verify = if *verify { "" } else { " --no-verify" };
                write!(f, "restack main {}{remote}{verify}", layers.join(" "))
            }
            Self::Merge { layers, through, method, check } => {
                let (layers, method) = (layers.join(" "), format!("{method:?}").to_lowercase());
                let check = match check {
                    MergeCheck::Usual => "",
                    MergeCheck::Stricter => " --check 'test more'",
                    MergeCheck::Missing => ", with no check",
                    MergeCheck::Released => ", with no check, in release 0.1.0",
                };
                write!(f, "merge main {layers} --through {through} --method {method}{check}")
            }
            Self::Prioritize(branch, priority) => {
                write!(f, "queue add --priority {priority} {branch}")
            }
            Self::Pause(true) => f.write_str("queue pause"),
            Self::Pause(false) => f.write_str("queue unpause"),
            Self::Retry => f.write_str("queue retry"),
            Self::RunQueue => f.write_str("queue run --until-empty"),
            Self::Resume => f.write_str("resume"),
            Self::Undo => f.write_str("undo"),
            Self::Cancel => f.write_str("cancel the newest job"),
            Self::Queue(branches) => write!(f, "queue add {}", branches.join(" ")),
            Self::Withdraw(branch) => write!(f, "queue remove {branch}"),
        }
    }
}
