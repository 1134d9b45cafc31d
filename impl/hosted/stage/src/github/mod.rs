//! A stateful fake of GitHub, backed by a real bare repository.

mod bodies;
mod login;
mod routes;
pub mod state;
mod transport;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use stackwright_core::{PullState, Status};
use stackwright_node::CommitId;

use self::state::{ACTIONS, Protection, State};
use super::author::Author;
use super::server::{Request, Response, Server};
use super::{CHECK, Host, Page};

thread_local! {
    /// While this is `Some`, every fake that is dropped on this thread adds its traffic.
    pub static TRAFFIC: RefCell<Option<Vec<(Request, Response)>>> = const { RefCell::new(None) };
}

pub struct GitHub {
    state: Arc<Mutex<State>>,
    server: Server,
    author: Author,
    folder: PathBuf,
}

impl GitHub {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The configuration that logs in as an App.
    pub fn app_config(&self) -> Value {
        let key = self.folder.join("key.pem");
        std::fs::write(&key, login::APP_KEY.replace('\n', "\r\n")).unwrap();
        let mut config = self.config();
        config["token"] = Value::Null;
        config["app"] = json!({"id": state::QUEUE_APP.id, "private_key": {"file": key}});
        config
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        let log = self.server.log();
        let unknown = log.iter().find(|(_, response)| response.status == routes::NO_SUCH_ROUTE);
        assert!(std::thread::panicking() || unknown.is_none(), "no route for {unknown:?}");
        TRAFFIC.with_borrow_mut(|traffic| traffic.as_mut().map(|traffic| traffic.extend(log)));
    }
}

impl Host for GitHub {
    fn new(folder: &Path) -> Self {
        let origin = folder.join("origin.git");
        std::fs::write(folder.join("token"), format!("{}\n", login::TOKEN)).unwrap();
        let state = Arc::new(Mutex::new(State::new(&origin)));
        let served = state.clone();
        let server =
            Server::start(move |request| transport::serve(&mut served.lock().unwrap(), request));
        let author = Author::new(folder, origin.to_str().unwrap().into());
        let github = Self { state, server, author, folder: folder.into() };
        github.push(&[("main", github.author.commit(None, "root"))]);
        github.protect("main", &[CHECK], true);
        github
    }

    fn config(&self) -> Value {
        let (url, token) = (self.server.url(), self.folder.join("token"));
        json!({"kind": "github", "url": url, "repository": "octo/repo", "token": {"file": token}})
    }

    fn server(&self) -> &Server {
        &self.server
    }

    fn author(&self) -> &Author {
        &self.author
    }

    fn push(&self, branches: &[(&str, CommitId)]) {
        let mut state = self.state();
        self.author.push(&self.author.origin, branches);
        state.notice_pushes();
    }

    fn open(&self, branch: &str, base: &str) -> u64 {
        let mut state = self.state();
        let head = state.branches[branch];
        state.open(branch, base, head, false)
    }

    fn open_from_fork(&self, branch: &str, head: CommitId) -> u64 {
        // Forks share their objects, and nothing else.
        let mut state = self.state();
        self.author.push(&self.author.origin, &[("fork", head)]);
        state.git.find_reference("refs/heads/fork").unwrap().delete().unwrap();
        state.open(branch, "main", head, true)
    }

    fn review(&self, number: u64, reviewer: &str, approves: bool) {
        self.state().review(
            number,
            reviewer,
            if approves { "APPROVED" } else { "CHANGES_REQUESTED" },
        );
    }

    fn label(&self, number: u64) {
        self.state().pull(number).labelled = true;
    }

    fn close(&self, number: u64) {
        self.state().pull(number).state = PullState::Closed;
    }

    fn page(&self, number: u64) -> Page {
        let mut state = self.state();
        let pull = state.pull(number).clone();
        let comments = state.comments.iter().filter(|comment| comment.number == number);
        let mut statuses = state.statuses.iter().filter(|status| status.commit == pull.head);
        Page {
            state: pull.state,
            base: pull.base,
            head: pull.head,
            labelled: pull.labelled,
            comments: comments.map(|comment| comment.body.clone()).collect(),
            standing: statuses
                .rfind(|one| one.context == "stackwright/queue")
                .map(|one| one.state.clone()),
        }
    }

    fn protect(&self, branch: &str, checks: &[&str], admits_queue: bool) {
        let checks = checks.iter().map(|&name| (name.to_owned(), None)).collect();
        self.state().protections.insert(branch.into(), Protection { checks, admits_queue });
    }

    fn triggers(&self) -> Vec<(String, CommitId)> {
        self.state().triggers.clone()
    }

    fn report(&self, commit: CommitId, check: &str, status: Status) {
        let conclusion = match status {
            Status::Running => None,
            Status::Passed => Some("success"),
            Status::Failed => Some("failure"),
            Status::Cancelled => Some("cancelled"),
        };
        self.state().run(commit, ACTIONS, check, conclusion);
    }

    fn report_skipped(&self, commit: CommitId, check: &str) {
        self.state().run(commit, ACTIONS, check, Some("skipped"));
    }
}
