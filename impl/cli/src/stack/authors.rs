//! Whose work a commit is.

use stackwright_git::history::Summary;

/// The person who asks for a stack, under each name and address that stands for them.
pub(super) struct Me<'a>(Vec<&'a [u8]>);

impl<'a> Me<'a> {
    /// git's identity. On a branch whose `own` commits are all by others, as when a colleague or a
    /// script restacks it, it is their authors.
    pub(super) fn new(identity: Option<&'a [u8]>, own: &[&'a Summary]) -> Self {
        let me = Self(Vec::from_iter(identity));
        if own.is_empty() || own.iter().any(|commit| me.wrote(commit)) {
            return me;
        }
        Self(own.iter().map(|commit| &commit.author[..]).collect())
    }

    pub(super) fn wrote(&self, commit: &Summary) -> bool {
        self.is(&commit.author)
    }

    /// Whether a branch with these commits of its own, oldest first, is someone else's. Its first
    /// commit tells, unless that was picked into a branch that also has work of mine.
    pub(super) fn is_stranger_to(&self, own: &[&Summary]) -> bool {
        own.first().is_some_and(|first| {
            let is_picked = self.is(&first.committer) && own.iter().any(|next| self.wrote(next));
            !self.wrote(first) && !is_picked
        })
    }

    /// People commit under several addresses, and spell their names in several ways.
    pub(super) fn is(&self, identity: &[u8]) -> bool {
        let same =
            |(one, other): (&[u8], &[u8])| !one.is_empty() && one.eq_ignore_ascii_case(other);
        self.0.iter().any(|mine| name_and_address(mine).zip(name_and_address(identity)).any(same))
    }
}

/// The first two parts of `Name <address> time zone`.
fn name_and_address(identity: &[u8]) -> impl Iterator<Item = &[u8]> {
    identity.split(|byte| matches!(byte, b'<' | b'>')).take(2).map(<[u8]>::trim_ascii)
}
