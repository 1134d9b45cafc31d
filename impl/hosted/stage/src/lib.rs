//! A repository on a forge, with the people and the CI around it.

// Only tests use this crate, and it is never published.
#![allow(missing_docs)]

pub mod author;
pub mod gitea;
pub mod github;
pub mod server;

use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::Value;
use stackwright_core::{PullState, Status};
pub use stackwright_fake_github::{CI_PAGES, LABEL, READER, WRITER};
use stackwright_node::CommitId;

use self::author::Author;
use self::server::Server;

/// The check that `main` requires at first.
pub const CHECK: &str = "ci/test";

/// Long enough for a machine that is busy with other work.
const PATIENCE: Duration = Duration::from_secs(600);

pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A pull request as its page shows it.
#[derive(Debug)]
pub struct Page {
    pub state: PullState,
    pub base: String,
    pub head: CommitId,
    pub labelled: bool,
    pub comments: Vec<String>,
    /// The state of the queue's status on its head.
    pub standing: Option<String>,
    /// What that status says, and where it links to.
    pub words: String,
    pub link: String,
}

/// A new repository whose `main` has one commit and requires [`CHECK`].
pub trait Host: Sized {
    /// How a pull request ends that lands as a copy, when the queue may not move its branch.
    const LANDED_COPY: PullState;

    /// Keeps its files in `folder`.
    fn new(folder: &Path) -> Self;
    /// The adapter's configuration.
    fn config(&self) -> Value;
    /// What the adapter's requests pass through.
    fn server(&self) -> &Server;
    fn author(&self) -> &Author;

    /// Forces each branch to its commit.
    fn push(&self, branches: &[(&str, CommitId)]);
    fn open(&self, branch: &str, base: &str) -> u64;
    fn open_from_fork(&self, branch: &str, head: CommitId) -> u64;
    fn review(&self, number: u64, reviewer: &str, approves: bool);
    fn label(&self, number: u64);
    /// Takes the queue's label out of the repository.
    fn delete_label(&self);
    fn close(&self, number: u64);
    fn page(&self, number: u64) -> Page;
    /// Protects a branch, and says whether the adapter may still push to it.
    fn protect(&self, branch: &str, checks: &[&str], admits_queue: bool);

    /// Every event so far that starts CI, as a branch and a commit.
    fn triggers(&self) -> Vec<(String, CommitId)>;
    fn report(&self, commit: CommitId, check: &str, status: Status);
    fn report_skipped(&self, commit: CommitId, check: &str);
    /// Fails the oldest run of a check that has not ended, though a later one has been asked for.
    fn fail_first_run(&self, commit: CommitId, check: &str);

    /// Pushes to the branch of a pull request, and waits until the forge shows that.
    fn update(&self, number: u64, branch: &str, head: CommitId) {
        self.push(&[(branch, head)]);
        wait_until("the pull request has its new head", || self.page(number).head == head);
    }

    /// Its head passes [`CHECK`], which runs less there than on a staging branch, and is approved.
    fn approve(&self, number: u64) {
        self.report(self.page(number).head, CHECK, Status::Passed);
        self.review(number, WRITER, true);
    }

    fn queue(&self, number: u64) {
        self.approve(number);
        self.label(number);
    }
}
