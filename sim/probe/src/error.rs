//! Why a probe could not reach a verdict.

use std::io;
use std::path::{Path, PathBuf};

use crate::Property;
use crate::probe::{MAX_LAYERS, MAX_STEPS};

/// Why a probe could not reach a verdict.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message describes it")]
pub enum Error {
    #[error("without --remote or --queue, the probe needs ptrace on Linux (x86-64 or AArch64)")]
    Unsupported,
    #[error("cannot trace the command (the probe needs Linux 5.3, ptrace and seccomp): {0}")]
    Trace(io::Error),
    #[error("cannot run the command: {0}")]
    Spawn(io::Error),
    #[error("cannot serve the remote on 127.0.0.1: {0}")]
    Serve(io::Error),
    #[error("no command was given")]
    NoCommand,
    #[error("a stack has from 1 to {MAX_LAYERS} layers, not {0}")]
    Layers(usize),
    #[error("cannot read the repository {}: {reason}", path.display())]
    NotARepository { path: PathBuf, reason: String },
    #[error("the set-up command {ending}{output}")]
    SetupFailed { ending: String, output: String },
    #[error("the set-up command leaves different branches each time it runs")]
    SetupVaries,
    #[error("left undisturbed, the command {ending}, so there is no reference result{output}")]
    ReferenceFailed { ending: String, output: String },
    #[error("the command moved no branch{place}, so there is nothing to probe{output}")]
    NothingMoved { place: &'static str, output: String },
    #[error("the command landed no change on main{place}, so there is nothing to probe{output}")]
    NothingLanded { place: &'static str, output: String },
    #[error("{0}\nTo give the command a remote, add --remote")]
    NeedsRemote(Box<Self>),
    #[error("`{property}` is not judged in this mode, which has {judged}")]
    NotJudged { property: Property, judged: String },
    #[error("every property is ignored, so there is nothing to judge")]
    NothingJudged,
    #[error("the command moved branches by means that the probe cannot see, such as a daemon")]
    NoSteps,
    #[error("the command takes more than {MAX_STEPS} steps, which is the limit")]
    TooManySteps,
    #[error(
        "the command was stopped before it could change {}, in the original repository; \
         it must work on the copy, which is its current directory",
        .0.display()
    )]
    TouchesOriginal(PathBuf),
    #[error("there is no step {step}: the command takes {steps}")]
    NoSuchStep { step: usize, steps: usize },
    #[error("`{0}` is not among the branches that the command moves")]
    NoSuchLayer(String),
    #[error("there is no case `{0}` for this command in this mode")]
    NoSuchCase(String),
    #[error("`git {arguments}` failed: {reason}")]
    Git { arguments: String, reason: String },
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }
}
