//! Makes a week with a stack: someone syncs, moves and publishes it, while others change the remote.

use super::{METHODS, People, pick};
use crate::free::script::{Command, Deed, Edit, Place, Reshaping, TRUNK};

impl People<'_> {
    /// A few things happen, and then someone asks for something, and may regret it.
    pub(super) fn work_for_a_day(&mut self) {
        for _ in 0..self.rng.u8(..4) {
            self.change_something();
        }
        match self.rng.u8(..10) {
            0 => self.publish_on_a_secret(),
            1 => self.publish_and_roll_back(),
            2 if self.rng.u8(..4) == 0 => self.trim_and_land(),
            _ => {}
        }
        let command = self.reshape();
        self.does(command.clone());
        match self.rng.u8(..12) {
            0 | 1 => self.change_something(),
            2 => {
                let (resume, cancel) = (Deed::Run(Command::Resume), Deed::Run(Command::Cancel));
                let meanwhile = [command, self.reshape(), resume, cancel, Deed::Interrupt];
                let deed = pick(&mut self.rng, &meanwhile);
                self.does(deed);
            }
            3..7 => {
                self.pause();
                if self.rng.u8(..4) == 0 {
                    self.change_something();
                }
                self.does(Deed::Run(Command::Undo));
                if self.rng.u8(..4) == 0 {
                    self.does(Deed::Run(Command::Undo));
                }
            }
            _ => {}
        }
        if self.rng.u8(..4) > 0 {
            self.pause();
        }
    }

    /// The stack goes on a commit that nobody has fetched, and that the trunk then loses.
    fn publish_on_a_secret(&mut self) {
        let (place, how) = (Place::Remote, Reshaping::Tree { remote: true });
        self.does(Deed::Push { branch: TRUNK.into(), place, edit: Edit::Plain });
        let resolves = self.rng.bool();
        self.does(Deed::Run(Command::Reshape { how, resolves }));
        self.pause();
        self.does(Deed::Purge { place });
    }

    /// New work is published, and a teammate puts the branch back where it was.
    fn publish_and_roll_back(&mut self) {
        let (branch, how) = (self.layer(), Reshaping::Sync { push: true });
        self.does(Deed::Push { branch: branch.clone(), place: Place::Local, edit: Edit::Plain });
        self.does(Deed::Run(Command::Reshape { how, resolves: true }));
        self.pause();
        self.does(Deed::Reset { branch, place: Place::Remote, back: 1 });
    }

    /// A teammate takes a layer's last commit off it, and the forge lands the rest.
    fn trim_and_land(&mut self) {
        let (branch, method) = (self.layer(), pick(&mut self.rng, &METHODS));
        self.does(Deed::Split { branch: branch.clone(), place: Place::Remote });
        self.does(Deed::Land { branch, method, deletes: true });
    }

    /// The lower a layer, the likelier.
    fn layer(&mut self) -> String {
        let layers = &self.setting.layers;
        layers[self.rng.usize(..layers.len()).min(self.rng.usize(..=layers.len()))].name.clone()
    }

    fn change_something(&mut self) {
        let (branch, rng) = (self.layer(), &mut self.rng);
        let place = pick(rng, &[Place::Local, Place::Remote, Place::Remote]);
        let edit = if rng.u8(..5) == 0 { Edit::Shared } else { Edit::Plain };
        let deed = match rng.u8(..24) {
            0..8 => Deed::Push { branch, place, edit },
            8..11 => Deed::Amend { branch, place },
            11 => Deed::Squash { branch, place },
            12 | 13 => Deed::RebaseRemote,
            14 | 15 => Deed::Push { branch: TRUNK.into(), place, edit },
            16..20 => Deed::Land { branch, method: pick(rng, &METHODS), deletes: rng.bool() },
            20 => Deed::Delete { branch, place },
            21 if rng.bool() => Deed::Split { branch, place: Place::Remote },
            21 => Deed::Protect { branch, place, seconds: rng.u16(1..30) },
            22 if rng.bool() => Deed::Purge { place: Place::Remote },
            23 if rng.bool() => {
                let nth = rng.u8(..3);
                Deed::LeaveOut { branch: pick(rng, &self.setting.layers[1..]).name, nth }
            }
            _ => Deed::Fetch,
        };
        self.does(deed);
    }

    fn reshape(&mut self) -> Deed {
        let how = match self.rng.u8(..11) {
            0..3 => Reshaping::Sync { push: false },
            3..6 => Reshaping::Sync { push: true },
            6..9 => Reshaping::Tree { remote: self.rng.u8(..3) > 0 },
            _ => {
                let mut names = Vec::from_iter(self.setting.layers.iter().map(|it| &*it.name));
                let branch = names.remove(self.rng.usize(..names.len())).into();
                names.push(TRUNK);
                Reshaping::Move { branch, onto: pick(&mut self.rng, &names).into() }
            }
        };
        Deed::Run(Command::Reshape { how, resolves: self.rng.u8(..3) > 0 })
    }
}
