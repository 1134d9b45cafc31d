//! Why a command stopped: what happened, what was left untouched, and what to do next.

use std::fmt::Display;

use serde_json::{Map, Value, json};
use stackwright_core::PlanError;
use stackwright_forge::ForgeError;
use stackwright_git::TrunkError;
use stackwright_git::history::HistoryError;
use stackwright_git::refs::RefError;
use stackwright_node::{JobId, PortError, Refusal};
use stackwright_service::NoBase;
use stackwright_store::{Obstacle, StoreError};

use crate::output::Output;
use crate::shell::command_line;
use crate::style::{BAD, HINT, hanging, inline, paint, printable};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// An exit code other than 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    /// A person must act.
    Stopped = 1,
    /// The command cannot work as it was given.
    BadInput = 2,
    /// The outcome is not known yet.
    Unknown = 3,
}

/// A command's failure. Its texts are plain, and are made safe when printed.
#[derive(Debug)]
pub(crate) struct Error(Box<Parts>);

#[derive(Debug)]
struct Parts {
    exit: Exit,
    code: &'static str,
    message: String,
    /// What goes to standard output first.
    report: String,
    untouched: Option<String>,
    hints: Vec<String>,
    details: Map<String, Value>,
    document: Map<String, Value>,
}

impl Error {
    /// `code` is for scripts, as `failure.code`. `message` says what happened.
    pub(crate) fn new(exit: Exit, code: &'static str, message: impl Display) -> Self {
        Self(Box::new(Parts {
            exit,
            code,
            message: message.to_string(),
            report: String::new(),
            untouched: None,
            hints: Vec::new(),
            details: Map::new(),
            document: Map::new(),
        }))
    }

    /// Gives the lines that the command prints before it fails. They must be safe for a terminal.
    pub(crate) fn after(mut self, report: String) -> Self {
        self.0.report = report;
        self
    }

    pub(crate) fn report(&self) -> &str {
        &self.0.report
    }

    /// Says, in a sentence, what was left as it was.
    pub(crate) fn untouched(mut self, sentence: impl Display) -> Self {
        self.0.untouched = Some(sentence.to_string());
        self
    }

    /// The same, unless something closer to the cause has said it.
    pub(crate) fn or_untouched(self, sentence: impl Display) -> Self {
        if self.0.untouched.is_some() { self } else { self.untouched(sentence) }
    }

    /// Puts what happened earlier before the sentence on what was left as it was.
    pub(crate) fn before_that(self, earlier: impl Display) -> Self {
        let sentence = format!("{earlier} {}", self.0.untouched.as_deref().unwrap_or_default());
        self.untouched(sentence)
    }

    /// Says what to do next.
    pub(crate) fn hint(mut self, hint: impl Display) -> Self {
        self.0.hints.push(hint.to_string());
        self
    }

    /// Adds a key to the JSON's `failure`.
    pub(crate) fn detail(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.details.insert(key.to_owned(), value.into());
        self
    }

    /// Puts the keys of this object beside `failure`, unless they are there already.
    pub(crate) fn within(mut self, document: Value) -> Self {
        if let Value::Object(mut keys) = document {
            keys.append(&mut self.0.document);
            self.0.document = keys;
        }
        self
    }

    /// Sets one key beside `failure`.
    pub(crate) fn with_key(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.document.insert(key.to_owned(), value.into());
        self
    }

    pub(crate) fn with_exit(mut self, exit: Exit) -> Self {
        self.0.exit = exit;
        self
    }

    pub(crate) fn unknown_job(job: JobId) -> Self {
        Self::new(Exit::BadInput, "unknown_job", format!("there is no job {job}"))
            .hint("`stackwright jobs` lists them")
    }

    pub(crate) fn code(&self) -> &'static str {
        self.0.code
    }

    pub(crate) fn exit(&self) -> Exit {
        self.0.exit
    }

    /// The same news as a success, for an ending that the person asked for.
    pub(crate) fn into_output(self) -> Output {
        let Parts { message, untouched, mut document, .. } = *self.0;
        document.insert("failure".into(), Value::Null);
        let lines = [Some(message), untouched].into_iter().flatten();
        Output { text: lines.map(|line| printable(&line) + "\n").collect(), json: document.into() }
    }

    pub(crate) fn to_text(&self) -> String {
        // clap lays out its own lines, and quotes only what was typed.
        let layout = if self.0.code == "usage" { printable } else { hanging };
        let mut text = format!("{} {}\n", paint(BAD, "error:"), layout(&self.0.message));
        if let Some(untouched) = &self.0.untouched {
            text += &format!("{}\n", printable(untouched));
        }
        for hint in &self.0.hints {
            text += &format!("{} {}\n", paint(HINT, "hint:"), hanging(hint));
        }
        text
    }

    pub(crate) fn to_json(&self) -> Value {
        let Parts { code, message, untouched, hints, details, document, .. } = &*self.0;
        let mut failure = details.clone();
        failure.insert("code".into(), json!(code));
        failure.insert("message".into(), json!(message));
        failure.insert("untouched".into(), json!(untouched));
        failure.insert("hints".into(), json!(hints));
        let mut document = document.clone();
        document.insert("failure".into(), failure.into());
        document.into()
    }

    fn of_refs(cause: &RefError) -> Self {
        match cause {
            RefError::NotARepository(_) => Self::new(Exit::BadInput, "not_a_repository", cause)
                .hint("run this in a repository, or name one with `-C DIR`"),
            RefError::Unsafe { .. } => Self::new(Exit::BadInput, "unsafe_repository", cause),
            RefError::Config(_) => Self::new(Exit::Stopped, "git_config", cause),
            RefError::Unsupported(_) => Self::new(Exit::BadInput, "unsupported_repository", cause),
            RefError::InvalidName(_) | RefError::Repeated(_) => {
                Self::new(Exit::BadInput, "invalid_branch", cause)
            }
            RefError::Locked(lock) => Self::new(Exit::Stopped, "locked", cause)
                .detail("lock", lock.to_string_lossy())
                .hint("if no git program is at work here, delete that file; then run this again"),
            RefError::UnknownRemote(_) => {
                Self::new(Exit::BadInput, "unknown_remote", cause).hint("`git remote` lists them")
            }
            RefError::Git { .. } => Self::new(Exit::Stopped, "git_failed", cause),
            RefError::GitUnavailable(_) => Self::new(Exit::Stopped, "git_unavailable", cause),
            RefError::TimedOut(_) => Self::new(Exit::Unknown, "timed_out", cause),
            RefError::WorkTreeBehind { .. } => Self::new(Exit::Stopped, "work_tree", cause),
            RefError::Damaged { .. }
            | RefError::MissingCommit { .. }
            | RefError::Io { .. }
            | RefError::Libgit2(_) => Self::new(Exit::Stopped, "repository_error", cause),
            _ => Self::no_answer(cause),
        }
    }

    fn of_history(cause: &HistoryError) -> Self {
        let (exit, code) = match cause {
            HistoryError::Repository(cause) => return Self::of_refs(cause),
            HistoryError::PathNotUtf8(_) => (Exit::BadInput, "unsupported_repository"),
            HistoryError::TooLarge(_) => (Exit::BadInput, "too_large"),
            HistoryError::Shallow(_) => (Exit::Stopped, "shallow_clone"),
            HistoryError::NotFetched { .. } => (Exit::Stopped, "partial_clone"),
            HistoryError::Config(_) => (Exit::Stopped, "git_config"),
            HistoryError::Signing(_) => (Exit::Stopped, "signing_failed"),
            _ => (Exit::Stopped, "repository_error"),
        };
        Self::new(exit, code, cause)
    }

    fn of_forge(cause: &ForgeError) -> Self {
        let (exit, code, hint) = match cause {
            ForgeError::CheckNeeded => return Refusal::CheckNeeded.into(),
            ForgeError::CheckDiffers => (
                Exit::BadInput,
                "check_differs",
                "give both the same check, as with `git config stackwright.check CMD`, or stop the other",
            ),
            ForgeError::Checkout { .. } => (
                Exit::Stopped,
                "checkout_failed",
                "remove the cause and run this again, or take out the change that holds it",
            ),
            ForgeError::NotStarted { .. } => (
                Exit::Stopped,
                "check_not_started",
                "install what it needs and run this again, or give another with `--check CMD`; a stack \
                 merge keeps its check until then",
            ),
            _ => (Exit::Stopped, "repository_error", "remove the cause, then run this again"),
        };
        let error = Self::new(exit, code, cause).hint(hint);
        error.untouched("No change was blamed, and each keeps its place.")
    }

    fn of_base(cause: &NoBase) -> Self {
        let error = |code| Self::new(Exit::BadInput, code, cause).untouched("Nothing was queued.");
        match cause {
            NoBase::NoTrunk => error("no_trunk")
                .hint("name it with `--base BRANCH`, or `git config stackwright.trunk BRANCH`"),
            NoBase::OnlyOn { trunk, remote } => {
                let create =
                    command_line(&["git", "branch"], &[trunk, &format!("{remote}/{trunk}")]);
                error("no_trunk").hint(format!("make one with `{create}`, or give `--base BRANCH`"))
            }
            NoBase::BuiltOn { branch, on, trunk } => {
                let [on, trunk] = [on, trunk].map(|base| command_line(&["--base"], &[base]));
                error("ambiguous_base").detail("branch", branch.as_str()).hint(format!(
                    "give `{on}` to land it there, or `{trunk}` to land those commits too"
                ))
            }
        }
    }

    fn of_store(cause: &StoreError) -> Self {
        let of = |exit, reason: &str| Self::new(exit, "store", cause).detail("reason", reason);
        let stopped = |reason, hint| of(Exit::Stopped, reason).hint(hint);
        match cause {
            StoreError::BadUrl(_) => of(Exit::BadInput, "bad_url"),
            StoreError::NewerSchema { .. } => of(Exit::Stopped, "newer_schema"),
            StoreError::Database(_) => {
                stopped("no_answer", "run the same command again once the database answers")
            }
            StoreError::Unreadable(_) => stopped("unreadable", "restore the store from a backup"),
            StoreError::Lost { store, loss } => Self::new(
                Exit::Stopped,
                "store",
                format!("{store} {loss}"),
            )
            .detail("reason", loss.name())
            .hint("stop every process that uses the store, and restore it from a backup")
            .hint(
                "or run `stackwright store adopt`, with the same `--store` or `--config`, to carry \
                 on without what it has lost",
            ),
            StoreError::OtherRepository { .. } => of(Exit::BadInput, "other_repository")
                .untouched("The store was not changed.")
                .hint("give each repository a store of its own, with `--store`")
                .hint("if this one has taken the other's place, run `stackwright store adopt`"),
            StoreError::Refused(obstacle, _) => match obstacle {
                Obstacle::ReadOnly => stopped(
                    "read_only",
                    "let this user write to the store's folder and files, or name a server that \
                     takes writes",
                ),
                Obstacle::Permission => stopped(
                    "permission",
                    "give this user or role access to the store; users who share a repository \
                     need `core.sharedRepository`",
                ),
                Obstacle::DiskFull => stopped(
                    "disk_full",
                    "make room on the store's disk, then run `stackwright resume`",
                ),
                Obstacle::Login => stopped(
                    "login",
                    "check the user, the password (in the URL, PGPASSWORD or ~/.pgpass) and the \
                     server's pg_hba.conf",
                ),
                Obstacle::Tls => stopped(
                    "tls",
                    "check `sslmode` and `sslrootcert` against the server's certificate",
                ),
                Obstacle::NoDatabase => stopped(
                    "no_database",
                    "correct the database's name, or create it with `createdb`",
                ),
                Obstacle::Other => of(Exit::Stopped, "failed"),
            },
        }
    }

    fn no_answer(cause: impl Display) -> Self {
        Self::new(Exit::Unknown, "no_answer", cause).hint("run the same command again")
    }
}

impl From<RefError> for Error {
    fn from(cause: RefError) -> Self {
        Self::of_refs(&cause)
    }
}

impl From<TrunkError> for Error {
    fn from(cause: TrunkError) -> Self {
        match &cause {
            TrunkError::NoSuchTrunk(_) => Self::new(Exit::BadInput, "no_trunk", cause)
                .hint("name the trunk with `git config stackwright.trunk BRANCH`"),
            TrunkError::Pattern(_) => Self::new(Exit::BadInput, "git_config", cause),
            TrunkError::Refs(cause) => Self::of_refs(cause),
        }
    }
}

impl From<HistoryError> for Error {
    fn from(cause: HistoryError) -> Self {
        Self::of_history(&cause)
    }
}

impl From<PortError> for Error {
    fn from(error: PortError) -> Self {
        if let Some(cause) = error.cause.downcast_ref() {
            return Self::of_base(cause);
        }
        let error = match error.cause.downcast::<TrunkError>() {
            Ok(cause) => return (*cause).into(),
            Err(cause) => PortError::new(cause),
        };
        let refs = error.cause.downcast_ref().map(Self::of_refs);
        let history = || error.cause.downcast_ref().map(Self::of_history);
        let forge = || error.cause.downcast_ref().map(Self::of_forge);
        let lasting = error.cause.downcast_ref::<StoreError>().filter(|it| !it.is_transient());
        let store = || lasting.map(Self::of_store);
        refs.or_else(history)
            .or_else(forge)
            .or_else(store)
            .unwrap_or_else(|| Self::no_answer(&error))
    }
}

impl From<StoreError> for Error {
    fn from(cause: StoreError) -> Self {
        Self::of_store(&cause)
    }
}

impl From<PlanError> for Error {
    fn from(cause: PlanError) -> Self {
        let code = match cause {
            PlanError::Repeated(_) => "repeated_branch",
            PlanError::TooMany { .. } => "too_many_layers",
            _ => "usage",
        };
        Self::new(Exit::BadInput, code, inline(cause))
    }
}

impl From<clap::Error> for Error {
    fn from(usage: clap::Error) -> Self {
        let text = usage.to_string();
        Self::new(Exit::BadInput, "usage", text.strip_prefix("error: ").unwrap_or(&text).trim_end())
    }
}
