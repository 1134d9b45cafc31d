//! What a rebase, a merge and a squash do to abstract commits.

use stackwright_core::{Answer, Conflict, Member, Method, Position};

use crate::Branch;
use crate::content::{Files, merge};
use crate::graph::{Commit, Definition, Graph, Origin, Stamp};

pub(crate) type Built = Result<Vec<Commit>, Conflict<Commit>>;

/// Whose work a commit in a layer is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    Layer,
    /// The trunk has come to hold it since it was pinned.
    Trunk,
    /// It was the trunk's.
    Purged,
    /// It has landed, or a lower layer has rewritten it.
    Nobody,
}

/// The files, unless they conflict.
fn clean((files, is_clean): (Files, bool)) -> Option<Files> {
    is_clean.then_some(files)
}

impl Graph {
    /// The files to merge from when `tip` joins `others`. Several merge bases are merged into one.
    pub(crate) fn merge_base(&self, others: &[Commit], tip: Commit) -> Files {
        let mut bases = self.boundary(&self.range(tip, others), tip);
        let all = bases.clone();
        bases.retain(|&base| all.iter().all(|&it| it == base || !self.contains(it, base)));
        let mut files = self.files(bases[0]);
        for (count, &next) in bases.iter().enumerate().skip(1) {
            files = merge(&self.merge_base(&bases[..count], next), &files, &self.files(next)).0;
        }
        files
    }

    /// What merging `tip` into `onto` gives, if only what `others` lack is its work.
    fn merged(&self, others: &[Commit], onto: Commit, tip: Commit) -> Option<Files> {
        clean(merge(&self.merge_base(others, tip), &self.files(onto), &self.files(tip)))
    }

    /// Whether the second of two commits has the first for its only parent.
    fn follows(&self, pair: &[Commit]) -> bool {
        self.node(pair[1]).parents().eq([pair[0]])
    }

    /// Lays commits, given parents first, in a line. An error is the commit that conflicts.
    fn replay(&self, onto: Commit, commits: &[Commit], stamp: Stamp) -> Result<Commit, Commit> {
        let (start, mut steps, mut already_in) = (self.files(onto), Vec::new(), 0);
        let mut files = start.clone();
        for (position, &commit) in commits.iter().enumerate() {
            let own = &self.node(commit).definition;
            if let Origin::Merge(_, second) = own.origin {
                // One that resolved a conflict means nothing on other parents. Any other adds nothing.
                self.merged(&[own.parent], own.parent, second).ok_or(commit)?;
            } else if position >= already_in {
                let before = self.files(own.parent);
                match clean(merge(&before, &files, &own.files)) {
                    Some(merged) if merged == files => {}
                    Some(merged) => {
                        files.clone_from(&merged);
                        steps.push((commit, merged));
                    }
                    // After a squash, a commit conflicts with the later ones that rewrote its lines.
                    None => {
                        let is_in = |pair: &[Commit]| {
                            let last = self.files(pair[1]);
                            last != before
                                && clean(merge(&before, &files, &last)).as_ref() == Some(&files)
                        };
                        let mut line =
                            commits[position..].windows(2).take_while(|it| self.follows(it));
                        already_in = position + 2 + line.position(is_in).ok_or(commit)?;
                    }
                }
            }
        }
        // They undo one another here but not where they came from, so their sum is in already.
        if let (Some(&first), Some(&last)) = (commits.first(), commits.last())
            && files == start
            && commits.windows(2).all(|pair| self.follows(pair))
            && self.files(self.node(first).definition.parent) != self.files(last)
        {
            return Ok(onto);
        }
        Ok(steps.into_iter().fold(onto, |parent, (commit, files)| {
            let own = &self.node(commit).definition;
            match own.parent == parent {
                true => commit,
                false => self.commit(Definition { parent, files, stamp, ..own.clone() }),
            }
        }))
    }

    /// `owner` says whose work a commit is that only this layer holds.
    pub(crate) fn restack(
        &self,
        tips: &[Commit],
        owner: impl Fn(Position, Commit) -> Owner,
        stamp: Stamp,
    ) -> Built {
        let mut new = vec![tips[0]];
        for (position, &tip) in Position::number(tips).skip(1) {
            let (beneath, onto) = (&tips[..position.index()], new[new.len() - 1]);
            let held = self.range(tip, beneath);
            let of = |wanted: &[Owner]| {
                Vec::from_iter(
                    held.iter().copied().filter(|&it| wanted.contains(&owner(position, it))),
                )
            };
            let (own, may_stay) = (of(&[Owner::Layer]), of(&[Owner::Layer, Owner::Trunk]));
            let sits_on = |commit: &Commit| {
                let parents = Vec::from_iter(self.node(*commit).parents());
                parents.contains(&onto) && (may_stay == held || parents.len() > 1)
            };
            let is_purged = |&it: &Commit| owner(position, it) == Owner::Purged;
            let in_place =
                may_stay.iter().any(sits_on) && !self.range(tip, &tips[..1]).iter().any(is_purged);
            // A branch with nothing but the trunk's commits may have been made to save them.
            if let Some(&commit) =
                held.last().filter(|_| !in_place && of(&[Owner::Trunk, Owner::Purged]) == held)
            {
                return Err(Conflict { position, commit, files: Vec::new() });
            }
            let is_broken = || {
                own.iter().any(|&commit| self.node(commit).parents().count() > 1)
                    || !own.windows(2).all(|pair| self.follows(pair))
            };
            let adds_nothing = || {
                let is_foreign = |it: &Commit| !own.contains(it);
                let first = Vec::from_iter(held.iter().copied().take_while(is_foreign));
                let all = Vec::from_iter(held.iter().copied().filter(is_foreign));
                [first, all].iter().all(|foreign| {
                    self.merged(&[beneath, foreign].concat(), onto, tip) == Some(self.files(onto))
                })
            };
            new.push(match if in_place { Ok(tip) } else { self.replay(onto, &own, stamp) } {
                Ok(tip) => tip,
                Err(_) if is_broken() && adds_nothing() => onto,
                Err(commit) => return Err(Conflict { position, commit, files: Vec::new() }),
            });
        }
        Ok(new)
    }

    pub(crate) fn stage(
        &self,
        plan: &[Branch],
        base: Commit,
        members: &[Member<Commit>],
        method: Method,
        stamp: Stamp,
    ) -> Answer<Commit> {
        let (mut commits, mut clashing) = (vec![base], Vec::new());
        for member @ &Member { position, ref range, .. } in members {
            let put = |onto| self.put(onto, plan[position.index()], member, method, stamp);
            let onto = commits[commits.len() - 1];
            let conflict = match put(onto) {
                _ if range.needs.iter().any(|needed| clashing.contains(needed)) => None,
                Ok(tip) => {
                    commits.push(tip);
                    continue;
                }
                Err(commit) if onto == base => Some(commit),
                Err(_) => put(base).err().filter(|_| range.needs.is_empty()),
            };
            match conflict {
                Some(commit) => {
                    return Answer::Conflict(Conflict { position, commit, files: Vec::new() });
                }
                None => clashing.push(position),
            }
        }
        if clashing.is_empty() {
            Answer::Built(commits)
        } else {
            Answer::BuiltWithout { commits, clashing }
        }
    }

    /// The files that a line with merges would have without its `own` work, unless those conflict.
    fn without(&self, own: &[Commit]) -> Option<Files> {
        let seconds = Vec::from_iter(own.iter().filter_map(|&it| self.node(it).parents().nth(1)));
        if seconds.is_empty() || seconds.iter().any(|second| own.contains(second)) {
            return None;
        }
        let (mut files, mut merged_in) = (self.files(self.node(own[0]).definition.parent), None);
        for &commit in own {
            let own = &self.node(commit).definition;
            let apply = |to: &Files| clean(merge(&self.files(own.parent), to, &own.files));
            if let Origin::Merge(_, second) = own.origin {
                let theirs = self.files(second);
                files = clean(merge(&self.merge_base(&[own.parent], second), &files, &theirs))?;
                merged_in = Some(theirs);
            } else if merged_in.as_ref().is_some_and(|it| apply(it).as_ref() == Some(it)) {
                files = apply(&files).unwrap_or(files);
            }
        }
        Some(files)
    }

    /// Adds a member's own work to `onto`. An error is the commit that conflicts.
    fn put(
        &self,
        onto: Commit,
        branch: Branch,
        &Member { head, below, ref range, .. }: &Member<Commit>,
        method: Method,
        stamp: Stamp,
    ) -> Result<Commit, Commit> {
        let brought = range.brought.iter().filter(|it| self.contains(onto, it.1)).map(|it| &it.0);
        let starts = range.starts.iter().chain(brought).copied();
        let hidden = Vec::from_iter(starts.chain(below).chain([onto]));
        let own = self.range(head, &hidden);
        if own.is_empty() {
            return Ok(onto);
        }
        let commit = |origin, parts, files| {
            self.commit(Definition { parent: onto, origin, parts, files, stamp })
        };
        let holds_more = self.range(head, &[onto]).len() > own.len();
        let replays = method == Method::Rebase || method == Method::Merge && holds_more;
        let merged = match holds_more.then(|| self.without(&own)).flatten() {
            Some(base) => clean(merge(&base, &self.files(onto), &self.files(head))),
            None => self.merged(&hidden, onto, head),
        };
        let tip = match (replays.then(|| self.replay(onto, &own, stamp)), merged) {
            (Some(replayed), None) => replayed?,
            (Some(Ok(tip)), Some(files)) if self.node(tip).definition.files == files => tip,
            (None, None) => return Err(head),
            (_, Some(files)) if files == self.files(onto) => onto,
            (None, Some(files)) if method == Method::Merge => {
                return Ok(commit(Origin::Merge(branch, head), Vec::new(), files));
            }
            (_, Some(files)) => {
                let listed = own.iter().filter(|&&it| self.node(it).parents().count() == 1).count();
                let listed = if own.len() > 1 { listed } else { 0 };
                commit(Origin::Squash(branch, listed as u16), self.parts(&own), files)
            }
        };
        Ok(match method == Method::Merge && tip != onto {
            true => commit(Origin::Merge(branch, tip), Vec::new(), self.files(tip)),
            false => tip,
        })
    }
}
