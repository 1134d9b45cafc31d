//! The values of tickets and outcome refs.

use stackwright_core::Mark;

const PREFIX: &str = "stackwright v1 ";

/// The word of the marker that guards a job's pins.
pub(crate) const TICKET: &str = "ticket";

/// A commit with no files, which no ref has ever held. `git push` drops a ref that is at its target
/// already, and its lease with it, so a value that could recur would fence nothing.
#[derive(Clone, Debug)]
pub struct Marker {
    /// What it says.
    pub label: String,
    /// What sets it apart from every other.
    serial: String,
}

impl Marker {
    pub(crate) fn new(word: &str, serial: String) -> Self {
        Self { label: format!("{PREFIX}{word}"), serial }
    }

    /// Those that a restack needs if all goes well. `nonce` is its job's.
    pub(crate) fn for_restack(nonce: u64) -> [Self; 3] {
        let words = [TICKET, word(Mark::Armed), word(Mark::Published)];
        words.map(|word| Self::new(word, format!("{nonce:016x}")))
    }

    /// The commit's message.
    pub fn text(&self) -> String {
        format!("{} {}\n", self.label, self.serial)
    }
}

pub(crate) fn word(mark: Mark) -> &'static str {
    match mark {
        Mark::Armed => "armed",
        Mark::Published => "published",
        Mark::Sealed => "sealed",
        Mark::Closed => "closed",
    }
}

/// The outcome that a marker's text states.
pub(crate) fn mark_in(text: &str) -> Option<Mark> {
    let said = text.strip_prefix(PREFIX)?.split(' ').next()?;
    [Mark::Armed, Mark::Published, Mark::Sealed, Mark::Closed]
        .into_iter()
        .find(|&it| word(it) == said)
}
