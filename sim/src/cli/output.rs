//! What a command prints, and the traces that it writes.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use stackwright_model::{Story, Trace};
use stackwright_sim::Replayed;

/// Where traces and pages go without `--out`.
pub(super) const DEFAULT_FOLDER: &str = "stackwright-traces";

/// Input that cannot be used, and why. It exits with 2.
#[derive(Debug)]
pub(super) struct BadInput(pub(super) String);

impl<E: std::error::Error> From<E> for BadInput {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

impl BadInput {
    /// Makes an error say which file it is about.
    pub(super) fn in_file<E: std::error::Error>(path: &Path) -> impl Fn(E) -> Self {
        move |error| Self(format!("cannot use {}: {error}", path.display()))
    }
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Verdict {
    Holds,
    Inconclusive,
    Diverged,
    Violated,
}

impl From<&Replayed> for Verdict {
    fn from(replayed: &Replayed) -> Self {
        match replayed {
            Replayed::Holds => Self::Holds,
            Replayed::Violated(_) => Self::Violated,
            Replayed::Diverged { .. } => Self::Diverged,
        }
    }
}

pub(super) struct Output {
    pub(super) text: String,
    pub(super) json: Value,
    pub(super) code: u8,
}

impl Output {
    /// `keys` is an object of what the command reports besides its verdict and its violations.
    pub(super) fn new(
        verdict: Verdict,
        violations: Vec<Value>,
        mut keys: Value,
        text: String,
    ) -> Self {
        keys["verdict"] = verdict.to_string().into();
        keys["violations"] = violations.into();
        let code = match verdict {
            Verdict::Holds => 0,
            Verdict::Violated => 1,
            Verdict::Inconclusive | Verdict::Diverged => 3,
        };
        Self { text, json: keys, code }
    }
}

/// `1234567` as `1,234,567`.
pub(super) fn count(number: impl ToString) -> String {
    let digits: Vec<_> = number.to_string().chars().collect();
    digits.rchunks(3).rev().map(String::from_iter).collect::<Vec<_>>().join(",")
}

/// A path as a shell needs it.
pub(super) fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    shlex::try_quote(&text).unwrap_or_else(|_| text.clone()).into_owned()
}

/// The folder that traces are written to.
pub(super) struct Traces(Option<PathBuf>);

/// A counterexample that has been written.
pub(super) struct Saved {
    pub(super) path: PathBuf,
    /// Its story, and the command that replays it.
    pub(super) text: String,
    /// Its entry in `violations`.
    pub(super) violation: Value,
}

impl Traces {
    /// Tries the folder at once, so that a night's search does not end with nowhere to write.
    pub(super) fn new(folder: Option<PathBuf>) -> Result<Self, BadInput> {
        if let Some(folder) = &folder {
            let tried = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
            tried.map_err(BadInput::in_file(folder))?;
        }
        Ok(Self(folder))
    }

    /// Whether the user named a folder.
    pub(super) fn is_wanted(&self) -> bool {
        self.0.is_some()
    }

    /// Writes `name.json`, or with a number added if another trace has that name.
    pub(super) fn write(&self, name: &str, text: &str) -> Result<PathBuf, BadInput> {
        let folder = self.0.as_deref().unwrap_or(Path::new(DEFAULT_FOLDER));
        fs::create_dir_all(folder).map_err(BadInput::in_file(folder))?;
        let mut path = folder.join(format!("{name}.json"));
        for number in 2.. {
            if !path.exists() || fs::read(&path).is_ok_and(|there| there == text.as_bytes()) {
                break;
            }
            path = folder.join(format!("{name}-{number}.json"));
        }
        fs::write(&path, text).map_err(BadInput::in_file(&path))?;
        Ok(path)
    }

    /// Writes a trace of the model, and tells it.
    pub(super) fn save(&self, name: &str, trace: &Trace) -> Result<Saved, BadInput> {
        let path = self.write(name, &trace.to_string())?;
        Ok(Saved {
            text: format!("{}\n{}", Story::new(trace, &trace.design())?, how_to_replay(&path)),
            violation: json!({ "property": trace.violates, "trace": path.to_string_lossy() }),
            path,
        })
    }
}

pub(super) fn how_to_replay(trace: &Path) -> String {
    format!("Replay it on a real repository:\n  stackwright-sim replay {}\n", quoted(trace))
}

pub(super) fn how_to_look(kept: &Path) -> String {
    let repository = quoted(&kept.join("repo.git"));
    format!("\nLook at the repository:\n  git -C {repository} log --graph --oneline --branches\n")
}

/// A story, in full or with a word on what it leaves out.
pub(super) fn told(story: &Story, verbose: bool) -> String {
    match story.left_out() {
        count @ 1.. if !verbose => {
            format!(
                "{story}\nRoutine steps, such as row reads, are left out. --verbose shows {count} more.\n"
            )
        }
        _ => format!("{story:#}"),
    }
}

pub(super) fn how_to_see_it_fixed(trace: &Path) -> String {
    format!(
        "See the hardened design survive it:\n  stackwright-sim replay --fixed {}\n",
        quoted(trace)
    )
}

/// A design, by the names of its flaws.
pub(super) fn design_with(flaws: &[String]) -> String {
    match flaws {
        [] => "the hardened design".into(),
        _ => format!("a design with {}", flaws.join(", ")),
    }
}
