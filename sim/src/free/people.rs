//! What people do: start nodes and commands, and move branches.

use madsim::runtime::Handle;
use stackwright_core::PullState;
use stackwright_node::{CommitId, PortError, branch_ref};

use super::programs::{run, serve};
use super::repository::{AMEND, COMMIT, REBASE, RESET};
use super::script::{Command, Deed, Edit, Place, ProcessId, TRUNK};
use super::story::Cue;
use super::world::World;

impl World {
    fn spawn<F: Future<Output = ()> + 'static>(
        &self,
        id: ProcessId,
        run: impl Fn() -> F + Send + Sync + 'static,
    ) {
        let node = Handle::current().create_node().init(run).build();
        self.running.borrow_mut().insert(id, node.id());
    }

    pub(super) fn running_node(&self, node: u8) -> Option<ProcessId> {
        self.running
            .borrow()
            .keys()
            .copied()
            .find(|id| matches!(id, ProcessId::Node(it, _) if *it == node))
    }

    /// Starts a node, unless it is running, or is one of those that stay dead once the faults stop.
    pub(super) fn start_node(&self, node: u8) {
        if self.running_node(node).is_some()
            || self.is_calm.get() && node >= self.trace.setting.survivors
        {
            return;
        }
        let starts = &mut self.starts.borrow_mut()[usize::from(node)];
        let id = ProcessId::Node(node, std::mem::replace(starts, *starts + 1));
        if *starts > 1 {
            self.tell_as(Cue::Process(id), format_args!("{id} starts again"));
        }
        self.spawn(id, move || serve(id));
    }

    pub(super) fn restart_node(&self, node: u8) {
        if let Some(id) = self.running_node(node) {
            self.kill(id);
        }
        self.start_node(node);
    }

    pub(super) fn start_command(&self, number: u32, command: &Command) {
        let (id, command) =
            (ProcessId::Command(number), self.as_plain(command).unwrap_or_else(|| command.clone()));
        self.tell_as(Cue::Person, format_args!("someone runs {id}: {command}"));
        self.judge.borrow_mut().asked(id, &command);
        self.spawn(id, move || run(id, command.clone()));
    }

    /// An act that has no meaning by now, such as a push to a deleted branch, does nothing.
    pub(super) fn act(&self, id: u32, deed: &Deed) -> Result<(), PortError> {
        let tip = |place, branch| self.repository(place).tip(branch);
        let moved = match *deed {
            Deed::Run(ref command) => {
                self.start_command(id, command);
                None
            }
            Deed::Push { ref branch, place, edit } => {
                let new = tip(place, branch).map(|tip| self.commit(Some(tip), branch, edit));
                new.transpose()?.map(|new| (place, branch, Some(new), COMMIT))
            }
            Deed::Amend { ref branch, place } => {
                // Syncs are judged by the branch that each commit was written on.
                let may =
                    |tip| !self.trace.setting.tracks || self.parent_if_own(tip, branch).is_some();
                return self.rewrite(place, branch, AMEND, |tip| {
                    if may(tip) { self.amend(tip) } else { Ok(None) }
                });
            }
            Deed::Squash { ref branch, place } => {
                return self.rewrite(place, branch, REBASE, |tip| self.squash(tip, branch));
            }
            Deed::Purge { place } => {
                let replace = |parent| self.commit(Some(parent), TRUNK, Edit::Plain);
                return self.rewrite(place, TRUNK, REBASE, |tip| {
                    self.parent_if_own(tip, TRUNK).map(replace).transpose()
                });
            }
            Deed::Split { ref branch, place } => {
                let parent = tip(place, branch).and_then(|tip| self.parent_if_own(tip, branch));
                parent.map(|parent| (place, branch, Some(parent), RESET))
            }
            Deed::MergeTrunk { ref branch, place } => {
                let tips = tip(place, branch).zip(self.repository(place).tip(TRUNK));
                let merge = tips.map(|(tip, trunk)| self.merge_trunk(tip, trunk)).transpose()?;
                merge.flatten().map(|merge| (place, branch, Some(merge), COMMIT))
            }
            Deed::Reset { ref branch, place, back } => {
                let old = self.repository(place).earlier_tip(branch, back);
                old.map(|old| (place, branch, Some(old), RESET))
            }
            Deed::Delete { ref branch, place } => Some((place, branch, None, RESET)),
            Deed::Pull => {
                for layer in self.trace.setting.layers.iter().filter(|_| self.uses(Place::Local)) {
                    self.force(Place::Local, &layer.name, tip(Place::Remote, &layer.name), RESET)?;
                }
                None
            }
            Deed::Fetch => {
                self.tell_as(Cue::Person, format_args!("someone fetches"));
                return self.fetch();
            }
            Deed::Land { ref branch, method, deletes } => {
                return self.land(branch, method, deletes);
            }
            Deed::RebaseRemote => return self.rebase_remote(),
            Deed::LeaveOut { ref branch, nth } => return self.leave_out(branch, nth),
            Deed::Label { ref branch, wanted } => {
                self.tell_as(
                    Cue::Person,
                    format_args!(
                        "someone {} the label of {branch}",
                        if wanted { "adds" } else { "takes off" }
                    ),
                );
                self.label(branch, wanted);
                None
            }
            Deed::Review { ref branch, approves } => {
                self.review(branch, approves);
                None
            }
            Deed::Protect { ref branch, place, seconds } => {
                self.tell_as(
                    Cue::Person,
                    format_args!("{place} {branch} refuses updates for {seconds} s"),
                );
                let until = self.now() + u64::from(seconds) * 1000;
                self.protected.borrow_mut().insert((place, branch_ref(branch)), until);
                None
            }
            Deed::Restart { node } => {
                self.restart_node(node);
                None
            }
            Deed::Stop { node } => {
                self.tell_as(Cue::Person, format_args!("node {} is asked to finish", node + 1));
                self.stopping.borrow_mut().extend(self.running_node(node));
                None
            }
            Deed::Interrupt => {
                self.tell_as(Cue::Person, format_args!("someone interrupts every command"));
                let running = self.running.borrow();
                let commands = running.keys().filter(|id| matches!(id, ProcessId::Command(_)));
                self.stopping.borrow_mut().extend(commands);
                None
            }
            Deed::ChangeCheck => {
                self.tell_as(Cue::Person, format_args!("the repository gets another check"));
                self.check.set("retest");
                (0..).zip(&self.trace.setting.nodes).for_each(|(node, _)| self.restart_node(node));
                None
            }
            Deed::StepClock { node, seconds } => {
                self.tell_as(
                    Cue::Fault(ProcessId::Node(node, 0), "clock-step"),
                    format_args!("the clock of node {} steps by {seconds} s", node + 1),
                );
                self.skews.borrow_mut()[usize::from(node)] += i64::from(seconds) * 1000;
                *self.recording.borrow_mut().counts.faults.entry("clock-step").or_default() += 1;
                None
            }
        };
        moved.map_or(Ok(()), |(place, branch, tip, reason)| self.force(place, branch, tip, reason))
    }

    /// Only a pull request that targets the trunk is taken in, so one that gets the label is sent there.
    fn label(&self, branch: &str, wanted: bool) {
        if wanted && self.forge.borrow().pulls.get(branch).is_some_and(|it| it.target != TRUNK) {
            self.judge.borrow_mut().retargeted.insert(branch.into());
        }
        if self.github.is_some() {
            self.judge.borrow_mut().labels_added.extend(wanted.then(|| branch.to_owned()));
            return self.edit_pull_request(branch, |pull| {
                pull.labelled = wanted;
                if wanted && pull.state == PullState::Open {
                    pull.base = TRUNK.into();
                }
            });
        }
        if let Some(pull) = self.forge.borrow_mut().pulls.get_mut(branch) {
            pull.labelled = wanted;
            if wanted {
                pull.target = TRUNK.into();
            }
        }
        self.judge.borrow_mut().labelled(branch, wanted);
    }

    /// Puts `new` of a branch's tip in its place, if there is such a commit.
    pub(super) fn rewrite(
        &self,
        place: Place,
        branch: &str,
        reason: &str,
        new: impl Fn(CommitId) -> Result<Option<CommitId>, PortError>,
    ) -> Result<(), PortError> {
        let Some(old) = self.repository(place).tip(branch) else { return Ok(()) };
        let Some(new) = new(old)? else { return Ok(()) };
        self.force(place, branch, Some(new), reason)?;
        self.judge.borrow_mut().rewrote(self, place, branch, old, new);
        Ok(())
    }
}
