//! Makes a run from a seed. Each seed has its own kind of work.

mod dice;
mod queues;
mod setting;
mod stacks;
mod week;

use fastrand::Rng;
use stackwright_core::{Method, Millis};

pub(super) use dice::FaultDice;

use super::script::{Act, Deed, Edit, FORMAT, FreeTrace, Place, Setting, TRUNK};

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

const METHODS: [Method; 3] = [Method::Rebase, Method::Merge, Method::Squash];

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
            Rewritten,
            Rewritten,
            HostedRewritten,
        ],
    );
    // Drawn apart, so that how often it comes has no bearing on the other seeds.
    let work = if Rng::with_seed(!seed).u8(..5) == 0 { Week } else { work };
    let mut setting = setting::choose(&mut rng, work);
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

    /// Lets the command before finish.
    fn pause(&mut self) {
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
}
