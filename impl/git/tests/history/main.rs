//! Restacks and stagings, checked against real git.

mod simulation;
