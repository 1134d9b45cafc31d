//! What people do to a queue.

use super::{People, Work, pick};
use crate::free::script::{Command, Deed, Edit, TRUNK};

impl People<'_> {
    pub(super) fn work_on_queue(&mut self, turn: usize) {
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

    pub(super) fn queue(&mut self, branches: Vec<String>) {
        if !self.setting.hosted {
            return self.does(Deed::Run(Command::Queue(branches)));
        }
        for branch in branches {
            self.does(Deed::Label { branch, wanted: true });
        }
    }

    pub(super) fn withdraw(&mut self, branch: String) {
        self.does(match self.setting.hosted {
            true => Deed::Label { branch, wanted: false },
            false => Deed::Run(Command::Withdraw(branch)),
        });
    }
}
