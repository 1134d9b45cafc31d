//! Makes a run from a seed. Each seed has its own kind of work and its own few kinds of fault.

use fastrand::Rng;
use stackwright_core::{Method, Millis};
use strum::IntoEnumIterator;

use super::script::{
    Act, Branch, Call, Command, Deed, Edit, FORMAT, Fault, FreeTrace, Place, Setting, TRUNK,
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
}

fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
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
        ],
    );
    let setting = setting(&mut rng, work);
    let mut people = People { rng: rng.fork(), setting: &setting, work, acts: Vec::new(), now: 0 };
    for turn in 0..rng.usize(2..8) {
        people.take_turn(turn);
    }
    let acts = people.acts;
    let (flaws, node_flaws, violates, faults) = Default::default();
    let trace = FreeTrace {
        format: FORMAT,
        flaws,
        node_flaws,
        violates,
        schedule: seed,
        setting,
        acts,
        faults,
    };
    (trace, FaultDice::new(rng))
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
        Work::LocalStack | Work::RemoteStack => (rng.usize(2..4), 0, rng.u8(1..3)),
        Work::LocalQueue | Work::HostedQueue => (0, rng.usize(1..4), rng.u8(1..5)),
        Work::Mixed | Work::HostedMixed => (2, rng.usize(1..3), rng.u8(1..4)),
    };
    let mut branches = |names: &[&str]| -> Vec<_> {
        names.iter().map(|&name| Branch { name: name.into(), edit: edit(rng) }).collect()
    };
    let (layers, mut changes) =
        (branches(&["a", "b", "c"][..layers]), branches(&["p", "q", "r"][..changes]));
    if let Some(first) = changes.first_mut().filter(|_| rng.u8(..6) == 0) {
        first.name = "develop".into();
    }
    Setting {
        hosted: matches!(work, Work::HostedQueue | Work::HostedMixed),
        nodes: (0..nodes).map(|_| if rng.u8(..4) == 0 { rng.i32(-600..600) } else { 0 }).collect(),
        survivors: rng.u8(1..=nodes),
        method: pick(rng, &[Method::Rebase, Method::Merge, Method::Squash]),
        batch: rng.u8(1..4),
        journal: rng.u8(..16) == 0,
        layers,
        changes,
        trunk: match rng.u8(..10) {
            0 | 1 => None,
            2 | 3 => Some(edit(rng)),
            _ => Some(Edit::Plain),
        },
    }
}

struct People<'a> {
    rng: Rng,
    setting: &'a Setting,
    work: Work,
    acts: Vec<Act>,
    now: Millis,
}

impl People<'_> {
    /// A command takes about half a second, so half of the acts fall inside the one before.
    fn does(&mut self, deed: Deed) {
        self.now += if self.rng.bool() { self.rng.u64(..600) } else { self.rng.u64(..5_000) };
        self.acts.push(Act { id: self.acts.len() as u32 + 1, at: self.now, deed });
    }

    fn take_turn(&mut self, turn: usize) {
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
        self.does(Deed::Restart { node });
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
        let restack = Deed::Run(Command::Restack { layers: layers.clone(), remote });
        match self.rng.u8(..if turn == 0 { 7 } else { 20 }) {
            0..2 => self.does(restack),
            2..5 if remote => {
                self.does(Deed::Push { branch, place, edit: Edit::Plain });
                self.does(restack);
            }
            5 if remote => {
                // Publishes an amendment, and then thinks better of it.
                let (branch, place) = (layers[layers.len() - 1].clone(), Place::Local);
                self.does(restack.clone());
                self.does(Deed::Amend { branch: branch.clone(), place });
                self.does(restack.clone());
                self.now += 2_000;
                self.does(Deed::Reset { branch, place, back: 1 });
                self.does(restack);
            }
            2..4 | 6 => {
                self.does(restack);
                self.meddle(branch, place);
            }
            4 | 5 | 7 if !remote => {
                let stricter = self.rng.u8(..4) == 0;
                self.does(Deed::Run(Command::Merge { through: branch, layers, stricter }));
            }
            7 if remote => self.does(Deed::Pull),
            8..11 => self.does(Deed::Run(Command::Undo)),
            11 | 12 => self.does(Deed::Run(Command::Resume)),
            13 | 14 => self.does(Deed::Run(Command::Cancel)),
            15 | 16 => self.meddle(TRUNK.into(), if remote { Place::Remote } else { place }),
            _ => self.meddle(branch, place),
        }
    }

    fn work_on_queue(&mut self, turn: usize) {
        let mut names: Vec<_> = self.setting.changes.iter().map(|it| it.name.clone()).collect();
        if self.work == Work::Mixed {
            names.push(self.setting.layers[0].name.clone());
        }
        let (branch, place) = (pick(&mut self.rng, &names), self.setting.host());
        match self.rng.u8(..if turn == 0 { 6 } else { 20 }) {
            0..4 => self.queue(names),
            4..7 => self.queue(vec![branch]),
            7..10 => {
                self.does(Deed::Push { branch: branch.clone(), place, edit: Edit::Plain });
                self.queue(vec![branch]);
            }
            10 | 11 if self.setting.hosted => self.does(Deed::Label { branch, wanted: false }),
            10 | 11 => self.does(Deed::Run(Command::Withdraw(branch))),
            12 => self.does(Deed::Run(Command::Cancel)),
            13 if !self.setting.hosted => self.does(Deed::Run(Command::Resume)),
            13..17 => self.meddle(TRUNK.into(), place),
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
}

impl FaultDice {
    fn new(mut rng: Rng) -> Self {
        let (kinds, rate) = match rng.u8(..8) {
            // A tear fits so few calls that it needs runs of its own.
            0 => (vec![Fault::Tear(0)], 25),
            _ => (Fault::iter().filter(|_| rng.u8(..5) < 2).collect(), pick(&mut rng, &[2, 6, 15])),
        };
        Self { rate, rng, kinds, unwell_for: 0 }
    }

    pub(super) fn roll(&mut self, call: Call) -> Option<Fault> {
        let rng = &mut self.rng;
        if call == Call::UpdateHost && self.unwell_for > 0 {
            self.unwell_for -= 1;
            if rng.bool() {
                return Some(Fault::Refusal);
            }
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
            Fault::Tear(_) => {
                self.unwell_for = rng.u8(..4);
                Fault::Tear(rng.u8(..))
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
            Self::Slow(_)
            | Self::SlowReply(_)
            | Self::LostRequest
            | Self::LostReply
            | Self::LateRequest(_)
            | Self::CrashBefore
            | Self::CrashAfter
            | Self::CrashThenLate(_) => true,
        }
    }
}
