//! What people do to a stack: they rewrite it, restack it, merge it and think again.

use super::{METHODS, People, Work, pick};
use crate::free::script::{Command, Deed, Edit, MergeCheck, Place, TRUNK};

impl People<'_> {
    /// Rewrites the stack in a few ways, and then asks for something.
    pub(super) fn work_on_contents(&mut self) {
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

    pub(super) fn work_on_stack(&mut self, turn: usize) {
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
}
