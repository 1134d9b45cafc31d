//! Probes small shell tools whose behaviour is known.
#![cfg(target_os = "linux")]

mod bad_input;
mod processes;
mod pushing;
mod queue;
mod remote;
mod repositories;
mod tools;
mod verdicts;
