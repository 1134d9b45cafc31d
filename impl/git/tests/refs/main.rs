//! Ref transactions on real repositories, judged by plain git.

mod fault_points;
mod repository;
