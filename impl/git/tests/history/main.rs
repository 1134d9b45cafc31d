//! Restacks and stagings, checked against real git.
#![cfg(unix)]

mod clones;
mod differential;
mod file_merges;
mod landed;
mod line_merges;
mod metadata;
mod pairs;
mod restacking;
mod rewritten_layers;
mod sandbox;
mod simulation;
mod staging;
