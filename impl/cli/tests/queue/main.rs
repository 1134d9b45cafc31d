//! The merge queue, the stack merge and the service, through the real binary on real repositories.

mod access;
mod api;
mod browser;
mod checkouts;
mod cluster;
mod configuration;
mod dashboard;
mod entries;
#[path = "../reports/explanation.rs"]
mod explanation;
mod gitea;
mod kills;
mod landing;
mod merging;
mod project;
mod service;
mod slow_clients;
mod users_text;
mod webhooks;
