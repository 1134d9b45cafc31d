//! The search for the first prefix of a batch that fails.
//!
//! It checks prefixes, not halves, so two changes that fail only together are found like any
//! other culprit: the second one turns a green prefix red.

use serde::{Deserialize, Serialize};

/// What is known about a batch's prefixes, each named by its number of members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bisection {
    /// Nothing yet, so the whole batch is checked.
    Whole {
        /// The batch's size.
        members: u8,
    },
    /// The first red prefix lies above `green` and at or below `red`.
    Narrowing {
        /// The longest green prefix. `None` until one is found: the base is not assumed green.
        green: Option<u8>,
        /// The shortest red prefix.
        red: u8,
        /// The attempt in which it was red.
        red_attempt: u32,
    },
    /// The first red prefix is checked once more, in case the result was a flake.
    Confirming {
        /// The prefix.
        red: u8,
        /// The attempt in which it was red.
        red_attempt: u32,
    },
    /// The only member has failed twice, and is to blame unless the base fails too.
    Blaming {
        /// Whether its second attempt passed its deadline.
        timed_out: bool,
        /// That attempt.
        red_attempt: u32,
    },
}

/// What a verdict leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    /// Another check is needed.
    Unknown(Bisection),
    /// This prefix is green and may land. With no members, the base's red was a flake.
    Green(u8),
    /// This prefix is red, and the one before it is green. With no members, the base is red.
    Red(u8),
}

impl Bisection {
    /// The prefix to check next, and the earliest attempt whose result counts.
    pub fn probe(self) -> (u8, u32) {
        match self {
            Self::Whole { members } => (members, 1),
            Self::Narrowing { green, red, .. } => (green.unwrap_or(0).midpoint(red), 1),
            Self::Confirming { red, red_attempt } => (red, red_attempt.saturating_add(1)),
            Self::Blaming { .. } => (0, 1),
        }
    }

    /// Takes in the verdict on the probe, which came from `attempt`.
    pub fn observe(self, passed: bool, attempt: u32) -> Finding {
        let (probed, _) = self.probe();
        let (green, red, red_attempt) = match (self, passed) {
            (Self::Whole { .. } | Self::Confirming { .. }, true) => return Finding::Green(probed),
            (Self::Confirming { .. }, false) => return Finding::Red(probed),
            (Self::Blaming { .. }, true) => return Finding::Red(1),
            (Self::Whole { .. } | Self::Blaming { .. }, false) => (None, probed, attempt),
            (Self::Narrowing { green, .. }, false) => (green, probed, attempt),
            (Self::Narrowing { red, red_attempt, .. }, true) => (Some(probed), red, red_attempt),
        };
        Finding::Unknown(if red.checked_sub(1) == green {
            Self::Confirming { red, red_attempt }
        } else {
            Self::Narrowing { green, red, red_attempt }
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The finding, and how many check runs it took.
    fn search(members: u8, mut passes: impl FnMut(u8, u32) -> bool) -> (Finding, u32) {
        let mut bisection = Bisection::Whole { members };
        for runs in 1.. {
            let (prefix, attempt) = bisection.probe();
            match bisection.observe(passes(prefix, runs), attempt) {
                Finding::Unknown(next) => bisection = next,
                finding => return (finding, runs),
            }
        }
        unreachable!()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4096,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// Bit `n` of `red` says that the prefix of `n` members fails, so later changes may fix
        /// earlier ones.
        #[test]
        fn blames_only_a_change_that_turns_green_red(members in 1..=64u8, red: u128, flake in 0..12u32) {
            let is_red = |prefix: u8| red >> prefix & 1 == 1;
            let (finding, runs) = search(members, |prefix, run| !is_red(prefix) && run != flake);
            prop_assert!(runs <= members.ilog2() + 4, "{runs} runs for {members} changes");
            match finding {
                Finding::Green(prefix) => prop_assert!(!is_red(prefix)),
                Finding::Red(prefix) => prop_assert!(is_red(prefix) && (prefix == 0 || !is_red(prefix - 1))),
                Finding::Unknown(_) => unreachable!(),
            }
        }

        #[test]
        fn of_two_changes_that_fail_together_the_second_is_found(members in 1..=64u8, a: u8, b: u8) {
            let (a, b) = (a % members + 1, b % members + 1);
            let (finding, runs) = search(members, |prefix, _| !(prefix >= a && prefix >= b));
            prop_assert_eq!(finding, Finding::Red(a.max(b)));
            prop_assert!(runs <= members.ilog2() + 4);
        }
    }
}
