//! Makes a run from a seed. Each seed has its own kind of work and its own few kinds of fault.

use fastrand::Rng;
use stackwright_core::{Method, Millis};
use strum::IntoEnumIterator;

use super::script::{
    Act, Branch, Call, Command, Deed, Edit, FORMAT, Fault, FreeTrace, MergeCheck, Place, Setting,
    TRUNK,
};

#[derive(Clone, Copy, PartialEq)]
enum Work {
    LocalStack,
    RemoteStack,
    LocalQueue,
    HostedQueue,
    /// All that one repository and its remote can see.
    Mixed,
    HostedMixed,
    /// A stack that people rewrite, and then restack, merge or queue.
    Rewritten,
    HostedRewritten,
    /// A stack that is synced, moved and published, while teammates and the forge change the remote.
    Week,
}

pub(super) const METHODS: [Method; 3] = [Method::Rebase, Method::Merge, Method::Squash];
/// Branches that people share. The repository's configuration names the last two.
const LONG_LIVED: [&str; 8] =
    ["develop", "release/1.0", "1.x", "2.0", "v2", "3.1-stable", "team/web", "qa"];
/// Topics whose names come close to those.
const TOPICS: [&str; 6] = ["1234", "v2-parser", "release-notes", "x.1", "1-.2", "1.fix"];

pub(super) fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

/// A run with no faults yet, and where its faults will come from.
pub(super) fn generate(seed: u64) -> (FreeTrace, FaultDice) {
    use Work::*;
    let mut rng = Rng::with_seed(seed);
    let work = pick(
        &mut rng,
        &[
            LocalStack,
            RemoteStack,
            RemoteStack,
            RemoteStack,
            LocalQueue,
            LocalQueue,
            HostedQueue,
            HostedQueue,
            HostedQueue,
            Mixed,
            HostedMixed,
            Rewritten,
            Rewritten,
            HostedRewritten,
        ],
    );
    // Drawn apart, so that how often it comes has no bearing on the other seeds.
    let work = if Rng::with_seed(!seed).u8(..5) == 0 { Week } else { work };
    let mut setting = setting(&mut rng, work);
    // A run on GitHub makes many times the calls, so there are fewer of them, with fewer nodes.
    if setting.hosted && rng.u8(..4) == 0 {
        setting.nodes.truncate(2);
        (setting.github, setting.survivors) = (true, setting.survivors.min(2));
    }
    let mut people = People { rng: rng.fork(), setting: &setting, work, acts: Vec::new(), now: 0 };
    for turn in 0..rng.usize(2..8) {
        people.take_turn(turn);
    }
    let acts = people.acts;
    let (flaws, node_flaws, violates, judged, faults) = Default::default();
    let trace = FreeTrace {
        format: FORMAT,
        flaws,
        node_flaws,
        violates,
        judged,
        schedule: seed,
        setting,
        acts,
        faults,
    };
    let dice = FaultDice::new(rng, trace.setting.github);
    (trace, dice)
}

fn edit(rng: &mut Rng) -> Edit {
    match rng.u8(..20) {
        0..3 => Edit::Broken,
        3 => Edit::Fix,
        4 | 5 => Edit::Shared,
        _ => Edit::Plain,
    }
}

fn setting(rng: &mut Rng, work: Work) -> Setting {
    let (layers, changes, nodes) = match work {
        Work::LocalStack | Work::RemoteStack | Work::Rewritten | Work::HostedRewritten => {
            (rng.usize(2..4), 0, rng.u8(1..3))
        }
        Work::Week => (rng.usize(2..5), 0, rng.u8(1..3)),
        Work::LocalQueue | Work::HostedQueue => (0, rng.usize(1..6), rng.u8(1..5)),
        Work::Mixed | Work::HostedMixed => (2, rng.usize(1..3), rng.u8(1..4)),
    };
    let mut branches = |names: &[&str]| -> Vec<_> {
        names
            .iter()
            .map(|&name| Branch {
                name: name.into(),
                first: None,
                edit: edit(rng),
                long_lived: false,
                unpushed: false,
                forks: false,
            })
            .collect()
    };
    let (mut layers, mut changes) = (
        branches(&["a", "b", "c", "d"][..layers]),
        branches(&["p", "q", "r", "s", "t"][..changes]),
    );
    if let Some(first) = changes.first_mut().filter(|_| rng.bool()) {
        first.long_lived = rng.bool();
        first.name = pick(rng, if first.long_lived { &LONG_LIVED[..] } else { &TOPICS }).into();
    }
    let trunk = match (rng.u8(..10), layers.last_mut()) {
        (0 | 1, _) => None,
        (2, Some(top)) => {
            top.edit = Edit::Shared;
            Some(Edit::Shared)
        }
        (2 | 3, _) => Some(edit(rng)),
        _ => Some(Edit::Plain),
    };
    let is_rewritten = matches!(work, Work::Rewritten | Work::HostedRewritten);
    for layer in layers.iter_mut().filter(|_| is_rewritten) {
        let edits = [Edit::Plain, Edit::Plain, Edit::Shared, Edit::Delete, layer.edit];
        layer.first = rng.bool().then(|| pick(rng, &edits));
        layer.edit = pick(rng, &edits);
    }
    if work == Work::Week {
        let pushed = rng.usize(..3 * layers.len());
        for (index, layer) in layers.iter_mut().enumerate() {
            layer.first = (rng.u8(..4) == 0).then_some(Edit::Plain);
            (layer.unpushed, layer.forks) = (index >= pushed, index > 1 && rng.u8(..3) == 0);
        }
    }
    let hosted = matches!(work, Work::HostedQueue | Work::HostedMixed | Work::HostedRewritten);
    Setting {
        level: (is_rewritten || work == Work::Week) && rng.bool(),
        tracks: work == Work::Week,
        hosted,
        github: false,
        unchecked: !hosted && rng.u8(..12) == 0,
        watcher: !hosted && rng.u8(..3) == 0,
        hook: rng.u8(..12) == 0,
        nodes: (0..nodes).map(|_| if rng.u8(..4) == 0 { rng.i32(-600..600) } else { 0 }).collect(),
        survivors: rng.u8(1..=nodes),
        method: pick(rng, &METHODS),
        batch: rng.u8(1..4),
        spare_slots: pick(rng, &[0, 0, 1, 2, 3]),
        journal: rng.u8(..16) == 0,
        layers,
        changes,
        trunk,
    }
}

pub(super) struct People<'a> {
    pub(super) rng: Rng,
    pub(super) setting: &'a Setting,
    work: Work,
    acts: Vec<Act>,
    now: Millis,
}

impl People<'_> {
    /// A command takes about half a second, so half of the acts fall inside the one before.
    pub(super) fn does(&mut self, deed: Deed) {
        self.now += if self.rng.bool() { self.rng.u64(..600) } else { self.rng.u64(..5_000) };
        self.acts.push(Act { id: self.acts.len() as u32 + 1, at: self.now, deed });
    }

    /// Lets the command before finish.
    pub(super) fn pause(&mut self) {
        self.now += 2_000;
    }

    fn take_turn(&mut self, turn: usize) {
        if matches!(self.work, Work::Rewritten | Work::HostedRewritten) {
            return self.work_on_contents();
        } else if self.work == Work::Week {
            return self.work_for_a_day();
        }
        let on_stack =
            !self.setting.layers.is_empty() && (self.setting.changes.is_empty() || self.rng.bool());
        match (self.rng.u8(..10), on_stack) {
            (0, _) if turn > 0 => self.disturb(),
            (_, true) => self.work_on_stack(turn),
            (_, false) => self.work_on_queue(turn),
        }
    }

    fn disturb(&mut self) {
        let node = self.rng.u8(..self.setting.nodes.len() as u8);
        if self.rng.bool() {
            let seconds = -self.rng.i32(1..900);
            self.does(Deed::StepClock { node, seconds });
        }
        let deed = match self.rng.u8(..4) {
            0 => Deed::Stop { node },
            1 if !self.setting.hosted => Deed::ChangeCheck,
            _ => Deed::Restart { node },
        };
        self.does(deed);
    }

    /// Rewrites the stack in a few ways, and then asks for something.
    fn work_on_contents(&mut self) {
        let mut layers = Vec::from_iter(self.setting.layers.iter().map(|it| it.name.clone()));
        let (place, remote) = (self.setting.host(), !self.setting.hosted && self.rng.u8(..4) == 0);
        for _ in 0..self.rng.u8(..3) {
            let branch = pick(&mut self.rng, &layers);
            let deed = match self.rng.u8(..9) {
                0 => Deed::Amend { branch, place },
                1 | 2 => Deed::Squash { branch, place },
                3 => Deed::Split { branch, place },
                4 => Deed::MergeTrunk { branch, place },
                5 => Deed::Purge { place: if remote { Place::Remote } else { place } },
                6 => Deed::Push { branch: TRUNK.into(), place, edit: Edit::Revert },
                _ => Deed::Push {
                    branch,
                    place,
                    edit: pick(&mut self.rng, &[Edit::Plain, Edit::Delete, Edit::Revert]),
                },
            };
            self.does(deed);
        }
        self.rng.shuffle(&mut layers);
        let branch = layers[0].clone();
        match self.rng.u8(..8) {
            _ if remote => {
                let restack = self.restack(true);
                self.does(restack)
            }
            0 | 1 => {
                let restack = self.restack(false);
                self.does(restack)
            }
            2 => self.merge(),
            3 | 4 => self.queue(layers),
            5 => layers.into_iter().for_each(|branch| self.queue(vec![branch])),
            6 => self.queue(vec![branch]),
            _ => {
                self.queue(layers);
                self.withdraw(branch);
            }
        }
        if self.rng.bool() {
            self.now += 10_000;
        }
    }

    fn withdraw(&mut self, branch: String) {
        self.does(match self.setting.hosted {
            true => Deed::Label { branch, wanted: false },
            false => Deed::Run(Command::Withdraw(branch)),
        });
    }

    /// Someone changes a branch, or keeps it from being changed.
    fn meddle(&mut self, branch: String, place: Place) {
        let (rng, is_trunk) = (&mut self.rng, branch == TRUNK);
        let deed = match rng.u8(..10) {
            // On a remote, a landing that was reset away cannot be told from one that was torn.
            0 | 1 if !(is_trunk && self.setting.hosted) => {
                Deed::Reset { branch, place, back: rng.u8(1..3) }
            }
            2 if !is_trunk => Deed::Delete { branch, place },
            3 | 4 if !is_trunk => Deed::Amend { branch, place },
            5 | 6 => Deed::Protect { branch, place, seconds: rng.u16(1..30) },
            _ => Deed::Push { branch, place, edit: edit(rng) },
        };
        self.does(deed);
    }

    fn work_on_stack(&mut self, turn: usize) {
        let layers: Vec<_> = self.setting.layers.iter().map(|it| it.name.clone()).collect();
        let remote = self.work == Work::RemoteStack || self.work == Work::Mixed && self.rng.bool();
        let place = if remote && self.rng.bool() { Place::Remote } else { self.setting.host() };
        let branch = pick(&mut self.rng, &layers);
        let restack = self.restack(remote);
        match self.rng.u8(..if turn == 0 { 11 } else { 24 }) {
            0 | 1 => self.does(restack),
            2 | 3 if remote => {
                let edit = pick(&mut self.rng, &[Edit::Plain, Edit::Plain, Edit::Shared]);
                self.does(Deed::Push { branch, place, edit });
                self.does(restack);
            }
            4 if remote => {
                // Publishes an amendment, and then thinks better of it.
                let (branch, place) = (layers[layers.len() - 1].clone(), Place::Local);
                self.does(restack.clone());
                let amend = Deed::Amend { branch: branch.clone(), place };
                let push = Deed::Push { branch: branch.clone(), place, edit: Edit::Plain };
                let change = pick(&mut self.rng, &[amend, push]);
                self.does(change);
                self.does(restack.clone());
                self.pause();
                self.does(Deed::Reset { branch, place, back: 1 });
                self.does(restack);
            }
            2..5 => self.merge(),
            5 | 6 => {
                self.does(restack);
                self.meddle(branch, place);
            }
            7 | 8 => {
                // A second command meets the job of the first.
                let first = if remote || self.rng.bool() { restack } else { self.some_merge() };
                self.does(first.clone());
                if self.rng.bool() {
                    self.does(Deed::Interrupt);
                }
                let others = [
                    first,
                    self.restack(remote),
                    self.restack(false),
                    self.some_merge(),
                    Deed::Run(Command::Undo),
                ];
                let second = pick(&mut self.rng, &others);
                self.does(second);
            }
            9 | 10 => self.regret(restack, remote),
            11 if remote => self.does(Deed::Pull),
            11 => self.merge(),
            12..15 => self.does(Deed::Run(Command::Undo)),
            15 | 16 => self.does(Deed::Run(Command::Resume)),
            17 | 18 => self.does(Deed::Run(Command::Cancel)),
            19 | 20 => self.meddle(TRUNK.into(), if remote { Place::Remote } else { place }),
            _ => self.meddle(branch, place),
        }
    }

    /// The whole stack, or now and then its lower part, or the wrong way up.
    fn some_layers(&mut self, may_reverse: bool) -> Vec<String> {
        let mut layers: Vec<_> = self.setting.layers.iter().map(|it| it.name.clone()).collect();
        match self.rng.u8(..10) {
            0 => drop(layers.pop()),
            1 if may_reverse => layers.reverse(),
            _ => {}
        }
        layers
    }

    fn restack(&mut self, remote: bool) -> Deed {
        let (layers, verify) = (self.some_layers(self.setting.hosted), self.rng.u8(..3) > 0);
        Deed::Run(Command::Restack { layers, remote, verify })
    }

    fn some_merge(&mut self) -> Deed {
        use MergeCheck::*;
        let layers = self.some_layers(true);
        let check = match self.setting.hosted {
            true => Usual,
            false => pick(&mut self.rng, &[Usual, Usual, Usual, Stricter, Missing, Released]),
        };
        let method =
            if self.rng.u8(..4) == 0 { pick(&mut self.rng, &METHODS) } else { self.setting.method };
        Deed::Run(Command::Merge { through: pick(&mut self.rng, &layers), layers, method, check })
    }

    /// A stack merge, and often something else while it waits for its check.
    fn merge(&mut self) {
        let (merge, mut again) = (self.some_merge(), self.some_merge());
        if let (
            Deed::Run(Command::Merge { layers, through, .. }),
            Deed::Run(Command::Merge { layers: same, through: last, .. }),
        ) = (&merge, &mut again)
            && self.rng.bool()
        {
            (*same, *last) = (layers.clone(), through.clone());
        }
        self.does(merge);
        for _ in 0..self.rng.u8(..3) {
            let meanwhile = [
                again.clone(),
                again.clone(),
                Deed::Run(Command::Resume),
                Deed::Run(Command::Cancel),
                Deed::Interrupt,
            ];
            let deed = pick(&mut self.rng, &meanwhile);
            self.does(deed);
        }
    }

    /// Restacks, goes on working, and then asks for an undo, often twice.
    fn regret(&mut self, restack: Deed, remote: bool) {
        let place = if remote { Place::Local } else { self.setting.host() };
        let names: Vec<_> = self.setting.layers.iter().map(|it| it.name.clone()).collect();
        self.does(restack.clone());
        for _ in 0..self.rng.u8(..4) {
            self.pause();
            let branch = pick(&mut self.rng, &names);
            let (push, reset) = (
                Deed::Push { branch: branch.clone(), place, edit: Edit::Plain },
                Deed::Reset { branch, place, back: 1 },
            );
            let deed =
                pick(&mut self.rng, &[push.clone(), push, reset, restack.clone(), restack.clone()]);
            self.does(deed);
        }
        self.pause();
        self.does(Deed::Run(Command::Undo));
        if self.rng.bool() {
            let next =
                pick(&mut self.rng, &[Deed::Run(Command::Undo), Deed::Run(Command::Undo), restack]);
            self.does(next);
        }
    }

    fn work_on_queue(&mut self, turn: usize) {
        let mut names: Vec<_> = self.setting.changes.iter().map(|it| it.name.clone()).collect();
        if self.work == Work::Mixed {
            names.push(self.setting.layers[0].name.clone());
        }
        let (branch, place) = (pick(&mut self.rng, &names), self.setting.host());
        match self.rng.u8(..if turn == 0 { 6 } else { 28 }) {
            0 | 1 if self.setting.hosted => {
                // The author of the last in the queue goes on pushing while it waits.
                let branch = names[names.len() - 1].clone();
                self.queue(names);
                for _ in 0..self.rng.u8(1..3) {
                    self.does(Deed::Push { branch: branch.clone(), place, edit: Edit::Plain });
                }
            }
            0..4 => self.queue(names),
            4..7 => self.queue(vec![branch]),
            7..10 => {
                self.does(Deed::Push { branch: branch.clone(), place, edit: Edit::Plain });
                self.queue(vec![branch]);
            }
            10 | 13 | 17 | 18 if self.setting.github => {
                self.does(Deed::Review { branch: branch.clone(), approves: false });
                self.queue(vec![branch.clone()]);
                if self.rng.bool() {
                    self.does(Deed::Review { branch, approves: true });
                }
            }
            10 | 11 => self.withdraw(branch),
            12 => self.does(Deed::Run(Command::Cancel)),
            13 if !self.setting.hosted => self.does(Deed::Run(Command::Resume)),
            13..17 => self.meddle(TRUNK.into(), place),
            17..20 if !self.setting.hosted => {
                self.does(Deed::Run(Command::RunQueue));
                if self.rng.u8(..3) == 0 {
                    self.does(Deed::ChangeCheck);
                }
            }
            20 if !self.setting.hosted => self.queue(vec![branch, TRUNK.into()]),
            24 | 25 => {
                self.does(Deed::Run(Command::Pause(true)));
                self.queue(names);
                let priority = self.rng.i32(-1..2);
                self.does(Deed::Run(Command::Prioritize(branch, priority)));
                self.does(Deed::Run(Command::Pause(false)));
            }
            26 => self.does(Deed::Run(Command::Retry)),
            27 => self.does(Deed::Run(Command::Prioritize(branch, 1))),
            _ => self.meddle(branch, place),
        }
    }

    fn queue(&mut self, branches: Vec<String>) {
        if !self.setting.hosted {
            return self.does(Deed::Run(Command::Queue(branches)));
        }
        for branch in branches {
            self.does(Deed::Label { branch, wanted: true });
        }
    }
}

/// Draws a run's faults as its calls are made.
pub(super) struct FaultDice {
    rng: Rng,
    kinds: Vec<Fault>,
    /// Of a thousand calls that only read. One that writes is several times as likely to go wrong.
    rate: u32,
    /// For how many more updates the server, which has just died, is unwell.
    unwell_for: u8,
    /// A kind of call that is lost so many more times.
    outage: Option<(Call, u8)>,
}

impl FaultDice {
    fn new(mut rng: Rng, github: bool) -> Self {
        let (mut kinds, rate) = match rng.u8(..8) {
            // A tear fits so few calls that it needs runs of its own.
            0 => (vec![Fault::Tear(0)], 25),
            // So does a race with what was read, which needs every process to stay alive.
            1 if github => (
                vec![Fault::SlowReply(0), Fault::StaleRead, Fault::StaleRead, Fault::LostReply],
                30,
            ),
            1 => (vec![Fault::SlowReply(0)], 30),
            _ => (Fault::iter().filter(|_| rng.u8(..5) < 2).collect(), pick(&mut rng, &[2, 6, 15])),
        };
        kinds
            .retain(|kind| github || !matches!(kind, Fault::StaleRead | Fault::RepeatedWebhook(_)));
        Self { rate, rng, kinds, unwell_for: 0, outage: None }
    }

    pub(super) fn roll(&mut self, call: Call) -> Option<Fault> {
        let rng = &mut self.rng;
        if call == Call::UpdateHost && self.unwell_for > 0 {
            self.unwell_for -= 1;
            if rng.bool() {
                return Some(Fault::Refusal);
            }
        }
        if let Some((_, left @ 1..)) = self.outage.as_mut().filter(|(down, _)| *down == call) {
            *left -= 1;
            return Some(Fault::LostRequest);
        }
        let weight = match call {
            Call::ReadRefs | Call::Commits | Call::ReadStore | Call::ReadForge => 1,
            Call::UpdateLocal | Call::WriteStore => 4,
            Call::UpdateHost | Call::WriteForge | Call::StartChecks => 16,
        };
        if rng.u32(..1000) >= self.rate * weight {
            return None;
        }
        let fitting: Vec<_> = self.kinds.iter().filter(|kind| kind.fits(call)).collect();
        let delay = pick(rng, &[300, 3_000, 10_000, 30_000]) + rng.u32(..1_000);
        Some(match **fitting.get(rng.usize(..fitting.len().max(1)))? {
            Fault::Slow(_) => Fault::Slow(delay),
            Fault::SlowReply(_) => Fault::SlowReply(delay),
            Fault::LateRequest(_) => Fault::LateRequest(delay),
            Fault::CrashThenLate(_) => Fault::CrashThenLate(delay),
            Fault::RepeatedWebhook(_) => Fault::RepeatedWebhook(delay),
            Fault::Tear(_) => {
                self.unwell_for = rng.u8(..4);
                Fault::Tear(rng.u8(..))
            }
            Fault::LostRequest if rng.u8(..4) == 0 => {
                self.outage = Some((call, rng.u8(..8)));
                Fault::LostRequest
            }
            plain => plain,
        })
    }
}

impl Fault {
    fn fits(self, call: Call) -> bool {
        match self {
            Self::Refusal => matches!(call, Call::UpdateHost | Call::UpdateLocal),
            Self::Tear(_) => call == Call::UpdateHost,
            Self::RateLimit => matches!(call, Call::ReadForge | Call::WriteForge),
            Self::Flake => call == Call::StartChecks,
            Self::StaleRead => call == Call::ReadForge,
            Self::RepeatedWebhook(_) => call == Call::WriteForge,
            Self::Slow(_)
            | Self::SlowReply(_)
            | Self::LostRequest
            | Self::LostReply
            | Self::Breakdown
            | Self::LateRequest(_)
            | Self::CrashBefore
            | Self::CrashAfter
            | Self::CrashThenLate(_) => true,
        }
    }
}
