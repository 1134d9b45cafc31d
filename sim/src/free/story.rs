//! A free run in words.

use std::fmt::{self, Arguments, Display};

use stackwright_core::Millis;
use stackwright_node::CommitId;

use super::script::{Command, Fault, MergeCheck, Place, ProcessId, Reshaping};
use super::sight::Sight;
use super::world::World;
use crate::page::{Check, Kind, Outcome, Run, State, Step};

/// Who does what a line tells, and where.
#[derive(Clone, Copy)]
pub(super) enum Cue {
    /// Nobody: the line says how things stand.
    Remark,
    Person,
    /// A process starts, stops or answers.
    Process(ProcessId),
    /// A process moves a ref.
    Moves(ProcessId),
    /// A process writes a job.
    Decides(ProcessId),
    /// A process writes to the forge.
    Posts(ProcessId),
    /// Something goes wrong for a process. It has this name.
    Fault(ProcessId, &'static str),
    Store,
    Forge,
}

#[derive(Default)]
pub(super) struct Story {
    /// Nothing after a violation belongs to it.
    pub(super) has_ended: bool,
    sight: Sight,
    start: State,
    steps: Vec<Step>,
    /// The checks that have started: when each ends, and how.
    running: Vec<(Millis, CommitId, Check)>,
}

/// A run may have many commands, and each is over soon, so they share a lane.
fn lane(process: ProcessId) -> String {
    match process {
        ProcessId::Node(..) => process.to_string(),
        ProcessId::Command(_) => "commands".into(),
    }
}

fn step(now: Millis, cue: Cue, text: String) -> Step {
    let (kind, actor, target) = match cue {
        Cue::Remark => (Kind::Work, String::new(), None),
        Cue::Person => (Kind::Person, "people".into(), None),
        Cue::Process(process) => (Kind::Work, lane(process), None),
        Cue::Moves(process) => (Kind::Work, lane(process), Some("git".into())),
        Cue::Decides(process) => (Kind::Decision, lane(process), Some("store".into())),
        Cue::Posts(process) => (Kind::Work, lane(process), Some("forge".into())),
        Cue::Fault(process, name) => (Kind::Fault(name.replace('-', " ")), lane(process), None),
        Cue::Store => (Kind::Work, "store".into(), None),
        Cue::Forge => (Kind::Work, "forge".into(), None),
    };
    let time = Some(format!("{}.{:03}", now / 1000, now % 1000));
    Step { text, kind, actor, target, time, ..Step::default() }
}

impl Story {
    fn add(&mut self, world: &World, cue: Cue, line: Arguments<'_>) -> &mut Step {
        // Nothing happens in the simulation when a check ends, so it is told before the next line.
        self.running.sort_by_key(|(ends, ..)| *ends);
        for (ends, commit, check) in self.running.extract_if(.., |it| it.0 <= world.now()) {
            let result = match check.outcome {
                Outcome::Passed => "passes",
                Outcome::Flaked => "fails, which is a flake",
                Outcome::Failed | Outcome::Running | Outcome::Cancelled => "fails",
            };
            let text =
                format!("the check on {} {result}", self.sight.name(world.commits(), commit));
            let kind = Kind::Check(check.outcome);
            let after = State { checks: vec![check], ..State::default() };
            self.steps.push(Step { kind, after, ..step(ends, Cue::Forge, text) });
        }
        let (after, place) = (self.sight.look(world), self.steps.len());
        self.steps.push(Step { after, ..step(world.now(), cue, line.to_string()) });
        &mut self.steps[place]
    }

    /// A line for each step.
    pub(super) fn text(&self) -> String {
        let line = |it: &Step| format!("{:>9}  {}\n", it.time.as_deref().unwrap_or(""), it.text);
        self.steps.iter().map(line).collect()
    }

    /// What happened to so many nodes, with no verdict yet.
    pub(super) fn into_run(self, nodes: usize) -> Run {
        let nodes = (0..nodes as u8).map(|node| lane(ProcessId::Node(node, 0)));
        let actors = ["people", "commands"].map(String::from).into_iter().chain(nodes);
        let actors = actors.chain(["store", "git", "forge"].map(String::from)).collect();
        let Self { sight, start, steps, .. } = self;
        Run { actors, commits: sight.commits, start, steps, ..Run::default() }
    }
}

impl World {
    /// Works on the story, if one is being told.
    fn narrate<T>(&self, work: impl FnOnce(&mut Story) -> T) -> Option<T> {
        self.recording.borrow_mut().story.as_mut().filter(|story| !story.has_ended).map(work)
    }

    /// Notes how things are before the first line.
    pub(super) fn begin_story(&self) {
        self.narrate(|story| story.start = story.sight.look(self));
    }

    /// Adds a line that says how things stand.
    pub(super) fn tell(&self, line: Arguments<'_>) {
        self.tell_as(Cue::Remark, line);
    }

    /// Adds a line.
    pub(super) fn tell_as(&self, cue: Cue, line: Arguments<'_>) {
        self.narrate(|story| {
            story.add(self, cue, line);
        });
    }

    /// Tells of a check that starts now, and that will have this outcome when it ends.
    pub(super) fn tell_check(&self, commit: CommitId, ends: Millis, outcome: Outcome) {
        let name = self.name(commit);
        self.narrate(|story| {
            let id = commit.to_string();
            let checks = story.steps.iter().flat_map(|step| &step.after.checks);
            let earlier = checks.filter(|it| it.commit == id && it.outcome == Outcome::Running);
            let check = Check { name: format!("run {}", earlier.count() + 1), commit: id, outcome };
            let step = story.add(self, Cue::Forge, format_args!("a check starts on {name}"));
            step.after.checks.push(Check { outcome: Outcome::Running, ..check.clone() });
            story.running.push((ends, commit, check));
        });
    }

    /// A commit's name in the story.
    pub(super) fn name(&self, commit: CommitId) -> String {
        self.narrate(|story| story.sight.name(self.commits(), commit)).unwrap_or_default()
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
            Self::Reshape { how, resolves } => {
                match how {
                    Reshaping::Sync { push: false } => f.write_str("sync"),
                    Reshaping::Sync { push: true } => f.write_str("sync --push"),
                    Reshaping::Move { branch, onto } => write!(f, "move {branch} --onto {onto}"),
                    Reshaping::Tree { remote: false } => f.write_str("restack --tree"),
                    Reshaping::Tree { remote: true } => {
                        f.write_str("restack --tree --remote origin")
                    }
                }?;
                f.write_str(if *resolves { " --resolve" } else { "" })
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
