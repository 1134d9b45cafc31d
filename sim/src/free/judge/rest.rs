//! Whether the system has come to rest.

use stackwright_core::batch::Block;
use stackwright_core::{Job, PullState};
use stackwright_model::Property;
use stackwright_node::{Layout, RESERVED, STAGING};

use super::Judge;
use crate::free::script::{Place, ProcessId, TRUNK};
use crate::free::world::World;

/// Why the system is not at rest.
pub(in crate::free) enum Unrest {
    /// The nodes should see to this by themselves.
    Busy(String),
    /// This is left of a restack on a remote, which is up to whoever began it.
    OnRemote(String),

    /// This branch has left the queue, and its status says that it has not.
    Pending(String),
    /// A pull request on GitHub is wrong in this way.
    Untrue(String),
}

impl Judge {
    pub(in crate::free) fn unrest(&self, world: &World) -> Option<Unrest> {
        let busy = |why: String| Some(Unrest::Busy(why));
        let is_protected = world.protected.borrow().values().any(|&until| world.now() < until);
        let command =
            world.running.borrow().keys().copied().find(|id| {
                matches!(id, ProcessId::Command(_)) || world.stopping.borrow().contains(id)
            });
        if world.in_flight.get() > 0 || is_protected {
            return busy("a fault has not passed".into());
        } else if let Some(command) = command {
            return busy(format!("{command} never ends"));
        }

        let (host, mut blocked) = (world.repository(world.trace.setting.host()), Vec::new());
        for job in self.jobs.values().map(|it| &it.job).filter(|job| !job.record.row.has_ended()) {
            let why = format!("job {} never ends", job.id);
            match (job.block(), &job.record.row) {
                _ if job.spec.remote.is_some() => return Some(Unrest::OnRemote(why)),
                (_, Job::Batch(_)) if self.is_paused() && !job.cancelled => {
                    blocked.push(Layout::of(job))
                }
                (Some(Block::Refused(_)), _) => {
                    return busy(format!("job {} is never tried again", job.id));
                }
                (Some(Block::RedBase(commit)), Job::Batch(row))
                    if host.tip(TRUNK) == Some(*commit)
                        && !job.cancelled
                        && row.newest_entry == self.entries.len() as u64 =>
                {
                    blocked.push(Layout::of(job));
                }
                _ => return busy(why),
            }
        }
        let forge = world.forge.borrow();
        for (branch, pull) in &forge.pulls {
            let latest = self
                .entries
                .iter()
                .rfind(|(entry, _)| entry.branch == *branch)
                .map(|(entry, _)| entry);
            let is_active = latest.is_some_and(|entry| entry.state.is_active());
            let is_asking = pull.labelled
                && pull.state == PullState::Open
                && pull.target == TRUNK
                && host.tip(branch).is_some()
                && !super::pulls::is_lacking(world, branch);
            if is_active && blocked.is_empty() && !self.is_paused() || is_asking && !is_active {
                return busy(format!("{branch} never lands or leaves the queue"));
            }
        }
        for (entry, _) in &self.entries {
            let is_queued =
                self.entries.iter().any(|(it, _)| it.head == entry.head && it.state.is_active());
            if !is_queued && forge.pending.contains(&entry.head) {
                return Some(Unrest::Pending(entry.branch.clone()));
            }
        }
        self.litter(world, &blocked).or_else(|| self.untruth(world).map(Unrest::Untrue))
    }

    /// A ref of ours that belongs to no job but the blocked or paused ones.
    fn litter(&self, world: &World, blocked: &[Layout]) -> Option<Unrest> {
        let refs =
            [Place::Local, Place::Remote].map(|place| world.repository(place).refs()).concat();
        let is_ours = |name: &str| {
            !(name.starts_with("refs/heads/") || name.starts_with("refs/remotes/"))
                || name.starts_with(STAGING)
                || name.starts_with(RESERVED)
        };
        let is_in_use = |name: &str| {
            blocked.iter().any(|it| {
                name.contains(it.key()) || name.strip_prefix("refs/heads/") == it.staging()
            })
        };
        let (name, _) = refs.iter().find(|(name, _)| is_ours(name) && !is_in_use(name))?;
        let why = format!("{name} is never deleted");
        let mut on_remote =
            self.jobs.values().map(|it| &it.job).filter(|job| job.spec.remote.is_some());
        Some(if on_remote.any(|job| name.contains(Layout::of(job).key())) {
            Unrest::OnRemote(why)
        } else {
            Unrest::Busy(why)
        })
    }

    pub(in crate::free) fn restless(&mut self, world: &World, unrest: &Unrest) {
        let (property, why) = match unrest {
            Unrest::Busy(why) | Unrest::OnRemote(why) => (Property::ComesToRest, why.clone()),
            Unrest::Untrue(why) => (Property::PullsTellTheTruth, why.clone()),
            Unrest::Pending(branch) => (
                Property::StatusIsTrue,
                format!("{branch} has left the queue, and still shows as pending"),
            ),
        };
        self.require(world, property, false, format_args!("{why}"));
    }
}
