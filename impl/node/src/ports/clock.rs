//! Time and randomness, which the simulator must control.

use stackwright_core::Millis;

/// The engine's only source of time and randomness.
pub trait Clock {
    /// The time since the Unix epoch. Workers' clocks need not agree.
    fn now(&self) -> Millis;

    /// A number that no other call, in any process, is likely to return.
    fn nonce(&self) -> u64;
}
