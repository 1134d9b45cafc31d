//! What a queue has learnt from the batches that have ended.
//!
//! Lessons choose which entries are checked together, and spare checks of commits that have passed.

use serde::{Deserialize, Serialize};

use super::prefixes::Prefixes;
use super::trust::Trust;
use super::{Batch, Chained, Ending, Link, Phase, Supersession};
use crate::{Commit, Ejection, Inputs, MAX_BATCH, Verdict};

/// Entries that could not land together.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Group {
    /// Those of them that have not landed since.
    pub(super) entries: Vec<u64>,
    /// Whether they failed a check. Otherwise they did not all apply.
    is_red: bool,
}

/// What one base's next batches go by.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lessons<C> {
    /// Set if the next batch must take all that it can, since any entry may be the fix for a block.
    /// It passes over so many entries, which have been tried.
    pub(super) widened: Option<usize>,
    #[serde(default = "Option::default")]
    pub(super) trust: Option<Trust<C>>,
    /// A later group lies within an earlier one, or apart from it.
    #[serde(default)]
    pub(super) groups: Vec<Group>,
    #[serde(default = "Prefixes::default")]
    pub(super) prefixes: Prefixes<C>,
    /// How many batches in a row were tried again after a refusal.
    #[serde(default)]
    pub retries: u8,
}

impl<C> Default for Lessons<C> {
    fn default() -> Self {
        Self {
            widened: None,
            trust: None,
            groups: Vec::new(),
            prefixes: Prefixes::default(),
            retries: 0,
        }
    }
}

impl<C: Commit> Lessons<C> {
    /// Takes in a batch that has ended, with its members' numbers and its count of retries. Gives
    /// the entries that have landed in spite of a failure, which was therefore a flake.
    pub fn learn<E>(
        &mut self,
        (row, entries): (&Batch<C>, &[u64]),
        retries: u8,
        mut is_waiting: impl FnMut(u64) -> Result<bool, E>,
    ) -> Result<Vec<u64>, E> {
        let mut flaky = match row.ending() {
            Some(Ending::Merged(landed)) => self.prefixes.forgiven(landed),
            _ => Vec::new(),
        };
        flaky
            .extend(self.learn_from_ending(row, entries, retries).filter(|it| !flaky.contains(it)));
        // A green commit that holds such an entry would go on cancelling checks, and never land.
        for entry in Vec::from_iter(self.prefixes.entries()) {
            if !is_waiting(entry)? {
                self.prefixes.forget(entry);
            }
        }
        Ok(flaky)
    }

    fn learn_from_ending(&mut self, row: &Batch<C>, entries: &[u64], retries: u8) -> Option<u64> {
        let ending = row.ending()?;
        let is_cut_off = *ending == Ending::Superseded(Supersession::ChainBroken);
        self.prefixes.replace(entries, row, is_cut_off);
        // It says nothing that the batch ahead will not.
        if is_cut_off {
            return None;
        }
        // One that was behind a blocked batch may end after it, and has not tried the rest.
        let tried = self.widened.take_if(|_| !row.is_shared()).unwrap_or(0);
        self.retries = 0;
        match ending {
            Ending::Merged(_) if row.slot.is_none() => {}
            Ending::Merged(_) => return self.learn_from_landing(row, entries),
            Ending::Ejected(_, ejection) => {
                if let (Ejection::Checks { .. }, Some(base)) =
                    (ejection, row.slot.and_then(|it| it.passed))
                {
                    self.trust = Trust::after_ejection(self.trust, base);
                }
                self.groups.clear();
            }
            Ending::Superseded(why) => match why {
                Supersession::Failed | Supersession::Clashed => {
                    let is_red = *why == Supersession::Failed;
                    self.groups.push(Group { entries: entries.to_vec(), is_red });
                }
                Supersession::NewEntry => {
                    let is_spent = entries.len() == MAX_BATCH && row.rescues() > 0;
                    self.widened = Some(tried + if is_spent { MAX_BATCH } else { 0 });
                    self.groups.clear();
                }
                Supersession::Changed(_) | Supersession::BaseRecovered => self.groups.clear(),
                Supersession::Cancelled if row.verdict() == Some(Verdict::Red) => {
                    self.groups.push(Group { entries: entries.to_vec(), is_red: true });
                }
                Supersession::Cancelled => self.retries = retries,
                Supersession::ChainBroken => {}
            },
        }
        None
    }

    fn learn_from_landing(&mut self, row: &Batch<C>, entries: &[u64]) -> Option<u64> {
        let Some(Ending::Merged(candidate)) = row.ending() else { return None };
        if !candidate.is_on_base_already() {
            self.trust = Some(Trust::new(Inputs { base: candidate.commit(), ..candidate.inputs }));
        }
        let landed = candidate.members.iter().filter_map(|it| entries.get(it.position.index() - 1));
        let landed = Vec::from_iter(landed.copied());
        let mut flaky = None;
        self.groups.retain_mut(|group| {
            let last = group.entries.last().copied();
            group.entries.retain(|entry| !landed.contains(entry));
            flaky = last.filter(|_| group.is_red && group.entries.is_empty()).or(flaky);
            !group.entries.is_empty()
        });
        if let Some(failed) = row.slot?.failed.filter(|_| row.rescues() == 0) {
            match entries.get(landed.len()..failed.index()).unwrap_or_default() {
                [] => flaky = landed.last().copied(),
                rest => self.groups.push(Group { entries: rest.to_vec(), is_red: true }),
            }
        }
        flaky
    }

    /// What is left once this batch has opened, if that differs. A green commit that it could not
    /// inherit would otherwise cancel it, and each one after it.
    pub fn after_opening(&self, row: &Batch<C>) -> Option<Self> {
        (row.tested.is_none() && self.holds_a_result()).then(|| {
            let mut left = self.clone();
            left.prefixes.give_up_greens();
            left
        })
    }

    /// The batches of a chain that are to be cancelled, because a commit built on theirs has passed.
    pub fn outrun(&self, chain: &[Chained<'_, C>]) -> Vec<u64> {
        let suspects = chain.iter().filter(|it| self.has_outrun(it));
        suspects.chain(self.overtaken(chain)).map(|it| it.job).collect()
    }

    /// Whether a batch is confirming a failure although a commit built on its own has passed.
    pub(super) fn has_outrun(&self, batch: &Chained<'_, C>) -> bool {
        !batch.row.is_checking_all() && self.has_passed_beyond(batch.row, &batch.entries)
    }

    /// The first batch, if a commit with the work of all has passed. Cancelling it breaks the chain,
    /// so a green one further up waits: the checks behind that one could still land.
    pub(super) fn overtaken<'c, 'r>(
        &self,
        chain: &'c [Chained<'r, C>],
    ) -> Option<&'c Chained<'r, C>> {
        let (first, last) = (chain.first()?, chain.last()?);
        let entries = Vec::from_iter(chain.iter().flat_map(|it| &it.entries).copied());
        let is_overtaken =
            chain.iter().all(|it| it.link != Link::Broken && it.row.is_checking_all())
                && chain.iter().all(|it| it.row.settings.method == first.row.settings.method)
                && entries.len() <= MAX_BATCH
                && (chain.len() > 1 && last.row.has_passed()
                    || self.has_passed_beyond(last.row, &entries));
        is_overtaken.then_some(first)
    }

    fn has_passed_beyond(&self, row: &Batch<C>, entries: &[u64]) -> bool {
        let Phase::Checking { trial, .. } = &row.phase else { return false };
        row.is_shared()
            && self.holds_a_result()
            && !self.prefixes.beyond(&trial.candidate, entries, row.settings.method).is_empty()
    }

    /// Whether it holds a green commit that has not landed.
    pub fn holds_a_result(&self) -> bool {
        self.prefixes.any_passed()
    }

    /// The smallest group that holds an entry.
    pub(super) fn group_of(&self, entry: u64) -> Option<&Group> {
        self.groups.iter().rfind(|group| group.entries.contains(&entry))
    }
}
