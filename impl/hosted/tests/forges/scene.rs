//! The real worker, store and git on a hosted repository, driven a step at a time.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::UNIX_EPOCH;

use pollster::block_on;
use serde_json::Value;
use stackwright_core::{Hardened, Host as RefHost, Job, Method, Millis, Plan, Settings, Status};
use stackwright_git::Libgit2;
use stackwright_git::history::History;
use stackwright_git::refs::LocalRefs;
use stackwright_hosted::HostedForge;
use stackwright_node::{
    Clock, CommitId, Entry, EntryId, EntryState, Forge, Git, JobId, JobSpec, LongLived, NewBatch,
    PortError, Ports, Side, Store, Submission, Worker,
};
use stackwright_stage::{CHECK, Host, wait_until};
use stackwright_store::SqlStore;
use tempfile::TempDir;

pub(crate) const STAGING: &str = "mq/staging/main";
pub(crate) const DEADLINE: Millis = 3_600_000;

/// A job on `main`, whose checks are the forge's.
pub(crate) fn job() -> JobSpec {
    stackwright_contract::store::sample::spec(&["main", "layer"])
}

/// Asks a forge about its labelled pull requests.
pub(crate) trait Intake {
    /// Those that may enter the queue.
    fn intake(&self) -> Result<Vec<Submission>, PortError>;
    /// What the only one lacks. Empty if it lacks nothing.
    fn lack(&self) -> String;
}

impl Intake for HostedForge {
    fn intake(&self) -> Result<Vec<Submission>, PortError> {
        Ok(block_on(self.submissions())?.into_iter().filter(|it| it.lacks.is_none()).collect())
    }

    fn lack(&self) -> String {
        let [one] = block_on(self.submissions()).unwrap().try_into().unwrap();
        one.lacks.unwrap_or_default()
    }
}

pub(crate) fn connect(config: Value) -> HostedForge {
    HostedForge::connect(&serde_json::from_value(config).unwrap()).unwrap()
}

/// The real time, plus however much a test has skipped.
#[derive(Clone, Default)]
pub(crate) struct SkippingClock(Rc<Cell<Millis>>);

impl SkippingClock {
    pub(crate) fn skip(&self, time: Millis) {
        self.0.set(self.0.get() + time);
    }
}

impl Clock for SkippingClock {
    fn now(&self) -> Millis {
        UNIX_EPOCH.elapsed().unwrap().as_millis() as Millis + self.0.get()
    }

    fn nonce(&self) -> u64 {
        std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0)
    }
}

type Process = Worker<
    Hardened,
    Ports<Libgit2<LocalRefs>, SqlStore, HostedForge, SkippingClock>,
    SkippingClock,
>;

/// What CI says of a commit with these files. `Running` is a check that never ends.
type Judge = Box<dyn FnMut(&[String]) -> Status>;

pub(crate) fn has(files: &[String], name: &str) -> bool {
    files.iter().any(|file| file == name)
}

pub(crate) struct Scene<H> {
    pub(crate) host: H,
    pub(crate) config: Value,
    pub(crate) method: Method,
    pub(crate) clock: SkippingClock,
    /// The first commit of `main`.
    pub(crate) root: CommitId,
    process: RefCell<Option<Rc<Process>>>,
    judge: RefCell<Judge>,
    triggers_seen: Cell<usize>,
    /// Every run of CI on a staging branch.
    pub(crate) runs: RefCell<Vec<(CommitId, Status)>>,
    folder: TempDir,
}

impl<H: Host> Scene<H> {
    /// Its CI fails every commit that has a file called `bad`.
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let host = H::new(folder.path());
        let judge =
            |files: &[String]| if has(files, "bad") { Status::Failed } else { Status::Passed };
        Self {
            config: host.config(),
            root: host.author().tip("main").unwrap(),
            host,
            method: Method::Rebase,
            clock: SkippingClock::default(),
            process: RefCell::default(),
            judge: RefCell::new(Box::new(judge)),
            triggers_seen: Cell::new(0),
            runs: RefCell::default(),
            folder,
        }
    }

    pub(crate) fn judge_by(&self, judge: impl FnMut(&[String]) -> Status + 'static) {
        *self.judge.borrow_mut() = Box::new(judge);
    }

    /// Forgets everything but the store and the clone.
    pub(crate) fn restart(&self) {
        self.process.take();
    }

    fn process(&self) -> Rc<Process> {
        let start = || {
            let clone = self.folder.path().join("worker.git");
            let mut settings = git2::Repository::init_bare(&clone).unwrap().config().unwrap();
            settings.set_str("user.name", "Queue").unwrap();
            settings.set_str("user.email", "queue@example.com").unwrap();
            settings.set_bool("commit.gpgSign", false).unwrap();
            settings.set_bool("push.gpgSign", false).unwrap();
            settings.set_str("core.hooksPath", "/dev/null").unwrap();
            let (forge, refs) = (connect(self.config.clone()), LocalRefs::open(&clone).unwrap());
            let forge = forge.with_mirror(refs.location());
            let remote = Box::new(forge.refs(refs.location()));
            let git = Libgit2::new(History::open(&clone).unwrap(), refs, Some(remote));
            let store = SqlStore::sqlite(self.folder.path().join("store.db")).unwrap();
            let ports = Ports {
                git,
                store,
                forge,
                clock: self.clock.clone(),
                long_lived: LongLived::usual(),
            };
            Rc::new(Worker::new(Hardened, ports, self.clock.clone()).hurried())
        };
        self.process.borrow_mut().get_or_insert_with(start).clone()
    }

    pub(crate) fn forge(&self) -> HostedForge {
        self.process().backend().forge.clone()
    }

    pub(crate) fn settings(&self) -> Settings {
        Settings { host: RefHost::Unfenced, method: self.method, check_deadline: DEADLINE }
    }

    /// Opens a pull request for each branch, which adds a file of the same name to the first commit.
    pub(crate) fn propose<const N: usize>(&self, branches: [&str; N]) -> [u64; N] {
        self.host
            .push(&branches.map(|name| (name, self.host.author().commit(Some(self.root), name))));
        branches.map(|name| self.host.open(name, "main"))
    }

    /// Opens a pull request for each branch, each on top of the one before.
    pub(crate) fn propose_stack<const N: usize>(&self, branches: [&str; N]) -> [u64; N] {
        let (mut tip, mut base) = (self.root, "main");
        self.host.push(&branches.map(|name| {
            tip = self.host.author().commit(Some(tip), name);
            (name, tip)
        }));
        branches.map(|name| self.host.open(name, std::mem::replace(&mut base, name)))
    }

    pub(crate) fn queue<const N: usize>(&self, branches: [&str; N]) -> [u64; N] {
        let numbers = self.propose(branches);
        numbers.iter().for_each(|&number| self.host.queue(number));
        numbers
    }

    /// Someone else lands a commit that adds this file.
    pub(crate) fn advance_main(&self, file: &str) {
        self.host.push(&[("main", self.host.author().commit(Some(self.main()), file))]);
    }

    pub(crate) fn main(&self) -> CommitId {
        self.host.author().tip("main").unwrap()
    }

    /// Reads `main` as the worker does.
    pub(crate) fn read_main(&self) -> Result<Vec<Option<CommitId>>, PortError> {
        block_on(self.process().backend().git.read(Side::Public, &["refs/heads/main".into()]))
    }

    /// The files on `main`, besides that of the first commit.
    pub(crate) fn landed(&self) -> Vec<String> {
        let files = self.host.author().files(self.main()).unwrap();
        files.into_iter().filter(|file| file != "root").collect()
    }

    pub(crate) fn assert_main_was_tested(&self) {
        assert!(self.runs.borrow().contains(&(self.main(), Status::Passed)), "{:?}", self.runs);
    }

    pub(crate) fn entries(&self) -> Vec<Entry> {
        block_on(self.process().backend().store.entries(EntryId(0), 100)).unwrap()
    }

    pub(crate) fn states(&self) -> Vec<EntryState> {
        self.entries().iter().map(|entry| entry.state).collect()
    }

    pub(crate) fn job(&self, id: u64) -> Job<CommitId> {
        block_on(self.process().backend().store.load(JobId(id))).unwrap().unwrap().record.row
    }

    /// Admits a restack or a stack merge of the stack that holds a pull request.
    pub(crate) fn admit(&self, number: u64, requester: &str, row: Job<CommitId>) -> u64 {
        let plan =
            Plan::stack(self.forge().stack_of(number, &[]).unwrap().unwrap().branches()).unwrap();
        let (nonce, admitted) = (self.clock.nonce(), self.clock.now());
        let spec = JobSpec {
            undoes: None,
            retries: 0,
            reshaped: None,
            plan,
            requester: requester.into(),
            remote: None,
            nonce,
            admitted,
            check: None,
        };
        block_on(self.process().backend().store.admit(&spec, row)).unwrap().unwrap().0
    }

    /// The same repository and store, under another setting.
    pub(crate) fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.config[key] = value.into();
        self.restart();
    }

    pub(crate) fn take_in(&self) {
        for one in self.forge().intake().unwrap() {
            let process = self.process();
            block_on(process.backend().forge.show_queued(one.head)).unwrap();
            let entry = stackwright_contract::store::sample::try_enqueue(
                &process.backend().store,
                &one.base,
                &one.branch,
                one.head,
            );
            let _it_may_be_queued_already = block_on(entry).unwrap();
        }
    }

    /// Opens batches and runs every job until it has to wait. Says whether there was any.
    pub(crate) fn work(&self) -> Result<bool, PortError> {
        let worker = self.process();
        let store = &worker.backend().store;
        block_on(async {
            for base in &store.waiting_bases().await? {
                let (settings, nonce, now) =
                    (self.settings(), self.clock.nonce(), self.clock.now());
                store
                    .open_batch(NewBatch {
                        base,
                        size: 8,
                        slots: 1,
                        settings,
                        nonce,
                        check: None,
                        now,
                    })
                    .await?;
            }
            let jobs = store.active_jobs().await?;
            for &job in &jobs {
                worker.run(job).await?;
            }
            Ok(!jobs.is_empty())
        })
    }

    /// Runs CI on everything that has triggered it since the last time.
    pub(crate) fn run_ci(&self) {
        let triggers = self.host.triggers();
        for (branch, commit) in &triggers[self.triggers_seen.replace(triggers.len())..] {
            // `Host::approve` reports on the heads that people push.
            let is_head = !branch.starts_with(STAGING) && self.host.author().has_written(*commit);
            let Some(files) =
                self.host.author().files(*commit).filter(|_| branch != "main" && !is_head)
            else {
                continue;
            };
            let status = self.judge.borrow_mut()(&files);
            self.host.report(*commit, CHECK, status);
            if branch.starts_with(STAGING) {
                self.runs.borrow_mut().push((*commit, status));
            }
        }
    }

    /// Takes in the queue, and works until CI has been triggered on a staging commit.
    pub(crate) fn stage(&self) -> CommitId {
        self.take_in();
        self.work().unwrap();
        let staged = self.host.author().tip(STAGING).unwrap();
        wait_until("CI is triggered", || self.host.triggers().contains(&(STAGING.into(), staged)));
        staged
    }

    /// Works, with CI running, until no job and no entry is left.
    pub(crate) fn drain(&self) {
        self.take_in();
        wait_until("every job has ended", || {
            let was_busy = self.work().unwrap();
            self.run_ci();
            !was_busy
        });
    }
}
