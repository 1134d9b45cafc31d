//! The properties that free runs and the probe both judge, from what became of real branches.
//!
//! Each caller gathers its own evidence: a free run sees inside the jobs, and the probe sees only
//! refs and checks. Contents are judged by the model's own [`Work`]. This is no part of the stable API.

use std::collections::BTreeMap;

pub use stackwright_model::internals::Duty;
use stackwright_model::internals::Work;

/// A repository's commits.
pub trait Commits {
    /// Names a commit.
    type Id: Copy + Eq;
    /// Stands for what a file holds.
    type Blob: Copy + Eq;

    /// First parent first.
    fn parents(&self, commit: Self::Id) -> Vec<Self::Id>;
    /// Its files, by name.
    fn files(&self, commit: Self::Id) -> BTreeMap<String, Self::Blob>;
}

/// What has become of a branch that a restack is to move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The restack has not moved it.
    Stayed,
    /// It has got to its new tip.
    Arrived,
    /// The restack has moved it somewhere else.
    Astray,
}

/// `no-half-publish`: all of the branches have moved or none, unless the host tore the push.
pub fn no_half_publish(fates: &[Fate], host_tore: bool) -> bool {
    host_tore || success_means_published(fates) || fates.iter().all(|&it| it == Fate::Stayed)
}

/// `success-means-published`, of a restack that has claimed success.
pub fn success_means_published(fates: &[Fate]) -> bool {
    fates.iter().all(|&it| it == Fate::Arrived)
}

/// `lands-only-green`: what has landed is among what had passed by then.
pub fn lands_only_green<T: Eq>(landed: &T, passed: impl IntoIterator<Item = T>) -> bool {
    passed.into_iter().any(|it| it == *landed)
}

/// `lands-what-was-queued` and `restack-keeps-changes`: a file in which `new` is not `old` with the
/// work of these commits done. They come parents first.
pub fn misfit<C: Commits>(
    commits: &C,
    pieces: impl IntoIterator<Item = (C::Id, Duty)>,
    [old, new]: [C::Id; 2],
) -> Option<String> {
    let mut work = Work::default();
    for (commit, duty) in pieces {
        let parents = commits.parents(commit).into_iter().map(|parent| commits.files(parent));
        work.add(&Vec::from_iter(parents), &commits.files(commit), duty);
    }
    work.misfit(&commits.files(old), &commits.files(new)).cloned()
}

/// Whether `tip` has a commit's work, as the commit itself or as any kind of copy.
pub fn has_work<C: Commits>(commits: &C, tip: C::Id, commit: C::Id) -> bool {
    misfit(commits, [(commit, Duty::Required)], [tip, tip]).is_none()
}
