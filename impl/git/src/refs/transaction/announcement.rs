//! Tells the `reference-transaction` hook of changes to any refs but our own.

use std::path::Path;

use crate::CommitId;
use crate::refs::intent::Change;
use crate::refs::staging::Staging;
use crate::refs::{Hook, Location, RefError, name};

/// Names a file that exists for as long as a transaction waits for its hook's answer.
const WAITING: &str = "STACKWRIGHT_TRANSACTION";

/// Whether this process was started by the hook of a transaction in this repository, which still
/// waits for it. That transaction holds every lock, and has changed nothing yet.
pub(in crate::refs) fn is_awaited(common_dir: &Path) -> bool {
    std::env::var_os(WAITING).is_some_and(|token| {
        Path::new(&token).starts_with(common_dir) && Path::new(&token).exists()
    })
}

/// Changes that the hook is asked about, and must then be told the end of.
pub(in crate::refs) struct Announcement {
    hook: Hook,
    lines: String,
    /// One of the refs with its new value, which shows whether all have moved.
    pub(in crate::refs) witness: (String, Option<CommitId>),
}

impl Announcement {
    /// `None` if there is no hook, or nothing to tell it.
    pub(super) fn of(location: &Location, changes: &[Change]) -> Result<Option<Self>, RefError> {
        let public = || changes.iter().filter(|change| !name::is_private(&change.name));
        let Some(first) = public().next() else { return Ok(None) };
        let Some(hook) = location.hook("reference-transaction")? else { return Ok(None) };
        let lines = public().flat_map(|change| {
            let [old, new] = [change.old, change.new].map(|id| id.unwrap_or(CommitId::ZERO));
            let names = change.aliases.iter().chain([&change.name]);
            names.map(move |name| format!("{old} {new} {name}\n"))
        });
        Ok(Some(Self { hook, lines: lines.collect(), witness: (first.name.clone(), first.new) }))
    }

    /// Why the hook forbids the changes, if it does.
    pub(super) fn objection(&self, staging: &Staging) -> Result<Option<String>, RefError> {
        let token = staging.token()?;
        let hook = self.hook.clone().with_variable(WAITING, &token);
        let outcome = hook.run(&["prepared"], self.lines.as_bytes())?;
        let refusal = format!("the reference-transaction hook refused: {}", outcome.words);
        Ok((!outcome.passed).then_some(refusal))
    }

    pub(in crate::refs) fn end(self, committed: bool) {
        let state = if committed { "committed" } else { "aborted" };
        let _git_ignores_it_too = self.hook.run(&[state], self.lines.as_bytes());
    }
}
