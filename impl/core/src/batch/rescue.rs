//! The search for the fix for a red base, where another member keeps the whole batch red.

use super::{Batch, Block, Phase};
use crate::{Commit, Position};

impl<C: Commit> Batch<C> {
    pub(super) fn rescues(&self) -> u8 {
        self.slot.map_or(0, |slot| slot.rescues)
    }

    /// The members that a batch on a red base tries next. First comes each by itself, with those that
    /// it needs, and the newest first. Then comes each prefix, since a fix may be several changes.
    pub fn rescue(&self) -> Option<Vec<Position>> {
        let Phase::Blocked { block: Block::RedBase(_), .. } = self.phase else { return None };
        let (count, tried) = (self.heads.len() as u8, self.slot?.rescues);
        // The first member has failed by itself already, and so has the whole.
        let Some(prefixes) = tried.checked_sub(count.saturating_sub(1)) else {
            return Some(self.with_needs(Position(count - tried)));
        };
        let length = count.checked_sub(prefixes + 1).filter(|&length| length > 1)?;
        Some((1..=length).map(Position).collect())
    }

    fn with_needs(&self, member: Position) -> Vec<Position> {
        let mut all = vec![member];
        for position in (1..=member.0).rev().map(Position) {
            if let Some(range) =
                self.ranges.get(position.index() - 1).filter(|_| all.contains(&position))
            {
                all.extend(&range.needs);
            }
        }
        all.sort_unstable();
        all.dedup();
        all
    }
}
