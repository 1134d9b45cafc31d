//! Which entries a batch takes, and in what order.

use std::collections::BTreeSet;

use crate::{Commit, Defect, Position, QueuedRange, Range, Sibling};

/// What has become of a queue entry, as far as others depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is in the queue.
    Waiting,
    /// Its work is on the base.
    Merged,
    /// It was ejected or removed.
    Left,
}

/// A queue entry, as a batch that is opening sees it.
#[derive(Clone, Debug)]
pub struct QueueEntry<C> {
    /// What has become of it.
    pub standing: Standing,
    /// The tip that was queued.
    pub head: C,
    /// Its own work.
    pub range: QueuedRange<C>,
    /// The commit that it has landed in, if it has.
    pub landing: Option<C>,
}

/// The members of a batch of at most `size`: the `oldest` waiting entries, each after the waiting
/// entries that it is built on. `look_up` reads an entry by its number.
pub(super) fn line_up<C: Commit, E>(
    oldest: &[u64],
    size: usize,
    mut look_up: impl FnMut(u64) -> Result<QueueEntry<C>, E>,
) -> Result<Vec<(u64, Range<C>)>, E> {
    let (mut members, mut met) = (Vec::<(u64, Range<C>)>::new(), BTreeSet::new());
    // An entry comes up twice: to be read, and with its range once its parents have their places.
    let mut pending: Vec<_> = oldest.iter().rev().map(|&number| (number, None)).collect();
    while let Some((number, read)) = pending.pop().filter(|_| members.len() < size) {
        let Some(QueuedRange { mut starts, parents, siblings, mut defect, landed_in }) = read
        else {
            if met.insert(number)
                && let QueueEntry { standing: Standing::Waiting, range, .. } = look_up(number)?
            {
                let parents = range.parents.clone();
                pending.push((number, Some(range)));
                pending.extend(parents.into_iter().rev().map(|parent| (parent, None)));
            }
            continue;
        };
        let position = |wanted| {
            let mut numbered = (1..=u8::MAX).map(Position).zip(&members);
            numbered.find(|(_, (number, _))| *number == wanted).map(|(position, _)| position)
        };
        let mut needs: Vec<_> = parents.into_iter().filter_map(position).collect();
        let mut brought = Vec::new();
        for Sibling { entry, shared, is_older } in siblings {
            if let Some(earlier) = position(entry) {
                needs.push(earlier);
                starts.extend(shared);
            } else if let Some(landing) = look_up(entry)?.landing {
                brought.extend(shared.into_iter().map(|it| (it, landing)));
            } else {
                continue;
            }
            defect = defect.or(is_older.then_some(Defect::Overtaken));
        }
        members.push((number, Range { starts, needs, defect, landed_in, brought }));
    }
    Ok(members)
}
