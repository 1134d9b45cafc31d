//! What can be seen of a free run at each line of its story: refs, commits, jobs and the queue.

use std::collections::BTreeMap;

use stackwright_git::ToOid;
use stackwright_node::{CommitId, EntryId, JobId, Layout, RESERVED, STAGING, Store};

use super::repository::Repository;
use super::script::Place;
use super::world::{World, at_once};
use crate::page::{Card, Commit, File, Group, Refs, State};

#[derive(Default)]
pub(super) struct Sight {
    /// Those that have been seen, each after its parents.
    pub(super) commits: Vec<Commit>,
    places: BTreeMap<CommitId, usize>,
    /// How many commits have had each subject.
    versions: BTreeMap<String, usize>,
    /// The version of each job's row at the last look, and whether it was cancelled.
    jobs: BTreeMap<JobId, (u64, bool)>,
}

impl Sight {
    /// A commit is named when it is first seen. A prime marks a later version.
    pub(super) fn name(&mut self, repository: &Repository, tip: CommitId) -> String {
        let mut pending = vec![tip];
        while let Some(commit) = pending.pop_if(|_| !self.places.contains_key(&tip)) {
            let (subject, _, parents) = repository.describe(commit);
            match parents.iter().find(|parent| !self.places.contains_key(parent)) {
                Some(&parent) => pending.extend([commit, parent]),
                None => self.add(repository, commit, subject, &parents),
            }
        }
        self.commits[self.places[&tip]].name.clone()
    }

    fn add(
        &mut self,
        repository: &Repository,
        id: CommitId,
        subject: String,
        parents: &[CommitId],
    ) {
        let name = if subject.contains(' ') { format!("\"{subject}\"") } else { subject.clone() };
        let versions = self.versions.entry(subject).or_default();
        let primes = if *versions > 3 { format!("'{versions}") } else { "'".repeat(*versions) };
        *versions += 1;

        let after = repository.tree(id);
        let before = parents.first().map(|&parent| repository.tree(parent)).unwrap_or_default();
        let written = after.iter().filter(|&(path, blob)| before.get(path) != Some(blob));
        let written = written.map(|(path, &blob)| File {
            path: path.clone(),
            holds: Some(repository.gist(path, blob)),
        });
        let deleted = before.keys().filter(|path| !after.contains_key(*path));
        let deleted = deleted.map(|path| File { path: path.clone(), holds: None });
        self.places.insert(id, self.commits.len());
        self.commits.push(Commit {
            id: id.to_string(),
            name: name + &primes,
            parents: parents.iter().map(ToString::to_string).collect(),
            about: String::new(),
            files: written.chain(deleted).collect(),
            is_red: !repository.is_green(id),
        });
    }

    /// The refs and the queue as they are, and the jobs that have changed since the last look.
    pub(super) fn look(&mut self, world: &World) -> State {
        let mut state = State::default();
        for place in [Place::Local, Place::Remote] {
            state.refs.extend(self.refs(world, place));
        }
        let jobs = (1..).map_while(|id| at_once(world.store.load(JobId(id))).ok().flatten());
        for job in jobs {
            let stage = (job.version, job.cancelled);
            if self.jobs.insert(job.id, stage) != Some(stage) {
                let mut commit = |text: &str| {
                    let commit: CommitId = text.parse().ok()?;
                    world.commits().git.history.repository().find_commit(commit.oid()).ok()?;
                    Some(self.name(world.commits(), commit))
                };
                let (plan, row) = (job.spec.plan.branches(), &job.record.row);
                state.cards.push(Card::of_job(job.id.0, plan, row, job.cancelled, &mut commit));
            }
        }
        state.cards.push(self.queue(world));
        state
    }

    fn refs(&mut self, world: &World, place: Place) -> [Refs; 2] {
        let (mut branches, mut private) = (Vec::new(), Vec::new());
        for (name, tip) in world.repository(place).refs() {
            let last = name.rsplit('/').next().unwrap_or_default();
            let (tips, label) = match (Layout::owner(&name), name.strip_prefix("refs/heads/")) {
                (_, Some(branch)) if name.starts_with(STAGING) => {
                    (&mut private, branch.split("--stack-").next().unwrap_or(branch).to_owned())
                }
                (_, Some(branch)) if !name.starts_with(RESERVED) => (&mut branches, branch.into()),
                (Some((job, _)), _) => match last.split_once('-') {
                    Some((kind @ ("pin" | "kept"), _)) => {
                        (&mut private, format!("job {job} {kind}"))
                    }
                    // Tickets and outcome refs hold markers, which have no history to draw.
                    _ => continue,
                },
                (None, _) => continue,
            };
            self.name(world.commits(), tip);
            tips.push((label, tip.to_string()));
        }
        let repository = place.to_string();
        let group = Group::Private("jobs".into());
        [
            Refs { repository: repository.clone(), group: Group::Branches, tips: branches },
            Refs { repository, group, tips: private },
        ]
    }

    fn queue(&mut self, world: &World) -> Card {
        let entries = at_once(world.store.entries(EntryId(0), usize::MAX)).unwrap_or_default();
        // A branch that was queued again shows its newest entry.
        let newest: BTreeMap<_, _> = entries.iter().map(|entry| (&entry.branch, entry)).collect();
        let facts = newest.into_iter().map(|(branch, entry)| {
            let state = format!("{:?}", entry.state).to_lowercase();
            (branch.clone(), format!("{state}, at {}", self.name(world.commits(), entry.head)))
        });
        Card { title: "Queue".into(), facts: facts.collect(), ..Card::default() }
    }
}
