//! The local forge on real repositories.

mod checks;
mod contract;
mod hooks;
mod repository;
mod upkeep;
