//! The merge queue, the stack merge and the service, through the real binary on real repositories.

mod access;
mod api;
mod browser;
mod checking;
mod checkouts;
mod cluster;
mod configuration;
mod dashboard;
mod entries;
#[path = "../reports/explanation.rs"]
mod explanation;
mod gitea;
#[path = "../histories/mod.rs"]
mod histories;
mod incidents;
mod kills;
mod landed_again;
mod landing;
mod libpq;
mod merging;
mod project;
mod random_histories;
mod ranges;
mod service;
mod shared_branches;
mod slots;
mod slow_clients;
mod stores;
mod stories;
mod users_text;
mod webhooks;
