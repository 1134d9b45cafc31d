//! The fake GitHub on localhost, backed by a real bare repository.

mod login;
mod origin;
mod transport;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use stackwright_core::{PullState, Status};
use stackwright_fake_github::{ACTIONS, NO_SUCH_ROUTE, Protection, QUEUE_APP, Repository, State};
use stackwright_node::CommitId;

use self::origin::Origin;
use super::author::Author;
use super::server::{Request, Response, Server};
use super::{CHECK, Host, Page};

thread_local! {
    /// While this is `Some`, every fake that is dropped on this thread adds its traffic.
    pub static TRAFFIC: RefCell<Option<Vec<(Request, Response)>>> = const { RefCell::new(None) };
}

pub struct GitHub {
    state: Arc<Mutex<State>>,
    origin: Origin,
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
        config["app"] = json!({"id": QUEUE_APP.id, "private_key": {"file": key}});
        config
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        let log = self.server.log();
        let unknown = log.iter().find(|(_, response)| response.status == NO_SUCH_ROUTE);
        assert!(std::thread::panicking() || unknown.is_none(), "no route for {unknown:?}");
        TRAFFIC.with_borrow_mut(|traffic| traffic.as_mut().map(|traffic| traffic.extend(log)));
    }
}

impl Host for GitHub {
    const LANDED_COPY: PullState = PullState::Closed;

    fn new(folder: &Path) -> Self {
        let origin = Origin::create(folder.join("origin.git"));
        std::fs::write(folder.join("token"), format!("{}\n", login::TOKEN)).unwrap();
        let state = Arc::<Mutex<State>>::default();
        let (served, git) = (state.clone(), origin.clone());
        let server = Server::start(move |request| {
            transport::serve(&mut served.lock().unwrap(), &git, request)
        });
        let author = Author::new(folder, origin.path().to_str().unwrap().into());
        let github = Self { state, origin, server, author, folder: folder.into() };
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
        state.notice_pushes(&self.origin);
    }

    fn open(&self, branch: &str, base: &str) -> u64 {
        let mut state = self.state();
        let head = state.branches[branch];
        state.open(&self.origin, branch, base, head, false)
    }

    fn open_from_fork(&self, branch: &str, head: CommitId) -> u64 {
        // Forks share their objects, and nothing else.
        let mut state = self.state();
        self.author.push(&self.author.origin, &[("fork", head)]);
        self.origin.set("refs/heads/fork", None);
        state.open(&self.origin, branch, "main", head, true)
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

    fn delete_label(&self) {
        self.state().has_label = false;
    }

    fn close(&self, number: u64) {
        self.state().pull(number).state = PullState::Closed;
    }

    fn page(&self, number: u64) -> Page {
        let mut state = self.state();
        state.catch_up(&self.origin);
        let pull = state.pull(number).clone();
        let comments = state.comments.iter().filter(|comment| comment.number == number);
        let shown = state.standing(pull.head);
        Page {
            state: pull.state,
            base: pull.base,
            head: pull.head,
            labelled: pull.labelled,
            comments: comments.map(|comment| comment.body.clone()).collect(),
            standing: shown.map(|it| it.state.clone()),
            words: shown.and_then(|it| it.description.clone()).unwrap_or_default(),
            link: shown.and_then(|it| it.link.clone()).unwrap_or_default(),
        }
    }

    fn protect(&self, branch: &str, checks: &[&str], admits_queue: bool) {
        let checks = checks.iter().map(|&name| (name.to_owned(), None)).collect();
        self.state()
            .protections
            .insert(branch.into(), Protection { checks, admits_queue, switches: Vec::new() });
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

    fn fail_first_run(&self, commit: CommitId, check: &str) {
        let runs = &mut self.state().runs;
        let first = runs
            .iter_mut()
            .find(|run| run.commit == commit && run.name == check && run.conclusion.is_none());
        first.unwrap().conclusion = Some("failure");
    }
}
