//! What people do: start nodes and commands, and move branches.

use madsim::runtime::Handle;
use stackwright_node::{PortError, branch_ref};

use super::programs::{run, serve};
use super::script::{Command, Deed, Place, ProcessId};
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
            self.tell(format_args!("{id} starts again"));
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
        let (id, command) = (ProcessId::Command(number), command.clone());
        self.tell(format_args!("someone runs {id}: {command}"));
        self.judge.borrow_mut().asked(id, &command);
        self.spawn(id, move || run(id, command.clone()));
    }

    /// An act that has no meaning by now, such as a push to a deleted branch, does nothing.
    pub(super) fn act(&self, id: u32, deed: &Deed) -> Result<(), PortError> {
        let tip = |place, branch| self.repository(place).tip(branch);
        let moved = match deed {
            Deed::Run(command) => {
                self.start_command(id, command);
                None
            }
            Deed::Push { branch, place, edit } => {
                let push = |tip| self.commit(Some(tip), branch, *edit);
                tip(*place, branch).map(push).transpose()?.map(|new| (*place, branch, Some(new)))
            }
            Deed::Amend { branch, place } => {
                let new = tip(*place, branch).map(|tip| self.amend(tip)).transpose()?.flatten();
                new.map(|new| (*place, branch, Some(new)))
            }
            Deed::Reset { branch, place, back } => self
                .repository(*place)
                .earlier_tip(branch, *back)
                .map(|old| (*place, branch, Some(old))),
            Deed::Delete { branch, place } => Some((*place, branch, None)),
            Deed::Pull => {
                for layer in self.trace.setting.layers.iter().filter(|_| self.uses(Place::Local)) {
                    self.force(Place::Local, &layer.name, tip(Place::Remote, &layer.name))?;
                }
                None
            }
            Deed::Label { branch, wanted } => {
                self.tell(format_args!(
                    "someone {} the label of {branch}",
                    if *wanted { "adds" } else { "takes off" }
                ));
                if let Some(pull) = self.forge.borrow_mut().pulls.get_mut(branch) {
                    pull.labelled = *wanted;
                }
                self.judge.borrow_mut().labelled(branch, *wanted);
                None
            }
            Deed::Protect { branch, place, seconds } => {
                self.tell(format_args!("{place} {branch} refuses updates for {seconds} s"));
                let until = self.now() + u64::from(*seconds) * 1000;
                self.protected.borrow_mut().insert((*place, branch_ref(branch)), until);
                None
            }
            Deed::Restart { node } => {
                self.restart_node(*node);
                None
            }
            Deed::Stop { node } => {
                self.tell(format_args!("node {} is asked to finish", node + 1));
                self.stopping.borrow_mut().extend(self.running_node(*node));
                None
            }
            Deed::Interrupt => {
                self.tell(format_args!("someone interrupts every command"));
                let running = self.running.borrow();
                let commands = running.keys().filter(|id| matches!(id, ProcessId::Command(_)));
                self.stopping.borrow_mut().extend(commands);
                None
            }
            Deed::ChangeCheck => {
                self.tell(format_args!("the repository gets another check"));
                self.check.set("retest");
                (0..).zip(&self.trace.setting.nodes).for_each(|(node, _)| self.restart_node(node));
                None
            }
            Deed::StepClock { node, seconds } => {
                self.tell(format_args!("the clock of node {} steps by {seconds} s", node + 1));
                self.skews.borrow_mut()[usize::from(*node)] += i64::from(*seconds) * 1000;
                *self.recording.borrow_mut().counts.faults.entry("clock-step").or_default() += 1;
                None
            }
        };
        moved.map_or(Ok(()), |(place, branch, tip)| self.force(place, branch, tip))
    }
}
